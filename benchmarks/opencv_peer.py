"""The usual OpenCV pipeline, with its own detector and calibration: the peer to compare with."""

import cv2
import numpy as np

from cellcal import geometry as g

SUBPIXEL = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 50, 1e-4)


def detect(image, board):
    """Pixels in the order of board.points, NaN where not found."""
    pixels = np.full((len(board.points), 2), np.nan)
    size = (board.columns, board.rows)
    if board.kind == "charuco":
        layout = cv2.aruco.CharucoBoard(size, board.pitch, board.marker, board.codes())
        corners, ids, _, _ = cv2.aruco.CharucoDetector(layout).detectBoard(image)
        if ids is not None:
            pixels[ids.ravel()] = corners.reshape(-1, 2)
    elif board.kind == "chessboard":
        found, corners = cv2.findChessboardCorners(image, size)
        if found:
            pixels[:] = cv2.cornerSubPix(image, corners, (5, 5), (-1, -1), SUBPIXEL).reshape(-1, 2)
    else:
        for flags in (0, cv2.CALIB_CB_CLUSTERING):
            found, centres = cv2.findCirclesGrid(
                image, size, flags=cv2.CALIB_CB_SYMMETRIC_GRID | flags
            )
            if found:
                pixels[:] = centres.reshape(-1, 2)
                break
    return pixels


def _correspondences(board, pixels):
    found = np.isfinite(pixels[..., 0])
    points = [board.points[mask].astype(np.float32) for mask in found]
    return points, [view[mask].astype(np.float32) for view, mask in zip(pixels, found, strict=True)]


def calibrate_camera(board, size, pixels):
    _, matrix, distortion, _, _ = cv2.calibrateCamera(
        *_correspondences(board, pixels), size, None, None, flags=cv2.CALIB_FIX_K3
    )
    return matrix, distortion


def board_poses(board, pixels, matrix, distortion):
    vectors = []
    for points, view in zip(*_correspondences(board, pixels), strict=True):
        _, turn, shift = cv2.solvePnP(points, view, matrix, distortion)
        vectors.append(np.concatenate([shift.ravel(), turn.ravel()]))
    return g.from_vector(np.array(vectors))
