"""The plain OpenCV script that `cellcal solve handeye` is timed against, for a wrist camera.

Arguments: a pose file (x,y,z,rx,ry,rz first), then an image of the demo's board for each pose.
"""

import sys

import cv2
import numpy as np


def main(pose_file, *image_files):
    poses = np.loadtxt(pose_file, delimiter=",", skiprows=1, usecols=range(6))
    codes = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_250)
    board = cv2.aruco.CharucoBoard((13, 9), 0.020, 0.015, codes)
    detector = cv2.aruco.CharucoDetector(board)

    flanges, points, pixels = [], [], []
    for pose, name in zip(poses, image_files, strict=True):
        image = cv2.imread(name, cv2.IMREAD_GRAYSCALE)
        corners, ids, _, _ = detector.detectBoard(image)
        if ids is not None and len(ids) >= 6:
            on_board, in_image = board.matchImagePoints(corners, ids)
            flanges.append(pose)
            points.append(on_board)
            pixels.append(in_image)

    _, matrix, distortion, _, _ = cv2.calibrateCamera(
        points, pixels, image.shape[::-1], None, None, flags=cv2.CALIB_FIX_K3
    )
    boards = [cv2.solvePnP(*view, matrix, distortion) for view in zip(points, pixels, strict=True)]
    turn, shift = cv2.calibrateHandEye(
        [cv2.Rodrigues(pose[3:])[0] for pose in flanges],
        [pose[:3].reshape(3, 1) for pose in flanges],
        [cv2.Rodrigues(vector)[0] for _, vector, _ in boards],
        [place for _, _, place in boards],
        method=cv2.CALIB_HAND_EYE_PARK,
    )
    print(np.hstack([turn, shift]))


if __name__ == "__main__":
    main(*sys.argv[1:])
