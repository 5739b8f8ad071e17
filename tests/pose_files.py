"""Poses written in every text format, by scipy's conversions and not by cellcal's."""

import json
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class Sample:
    """`row` is a pose's text, with a field for each number that it needs."""

    file: str
    row: str
    head: str = ""
    tail: str = ""
    option: str = ""

    def text(self, poses, spoilt=(None, None, None)):
        """`spoilt` is a row, a field, and what to write there instead."""
        rows = (
            self.row.format(
                **fields(pose) | ({spoilt[1]: spoilt[2]} if n == spoilt[0] else {}), n=n
            )
            for n, pose in enumerate(poses)
        )
        return self.head + "\n".join(rows) + "\n" + self.tail


def warnings_of(file):
    return [note for note in file.notes if note.severity == "warning"]


def fields(pose):
    turn = Rotation.from_matrix(pose[:3, :3])
    groups = {
        "x y z": pose[:3, 3],
        "X Y Z": 1000 * pose[:3, 3],
        "rx ry rz": turn.as_rotvec(),
        "RX RY RZ": turn.as_rotvec(degrees=True),
        "roll pitch yaw": turn.as_euler("xyz"),
        "W P R": turn.as_euler("xyz", degrees=True),
        "A B C": turn.as_euler("ZYX", degrees=True),
        "qx qy qz qw": turn.as_quat(),
        "a b c d e f g h i": pose[:3, :3].ravel(),
    }
    return {
        name: f"{value:.9f}"
        for names, values in groups.items()
        for name, value in zip(names.split(), values, strict=True)
    }


_MATRIX = "{a}, {b}, {c}, {x}, {d}, {e}, {f}, {y}, {g}, {h}, {i}, {z}"
TRANSFORM = (
    "{{translation: {{x: {x}, y: {y}, z: {z}}}, rotation: {{x: {qx}, y: {qy}, z: {qz}, w: {qw}}}}}"
)
_STILL = json.dumps(np.eye(4).ravel().tolist())
_AT_REST = (
    TRANSFORM.format(x=0, y=0, z=1, qx=0, qy=0, qz=0, qw=1).replace("{", "{{").replace("}", "}}")
)
SAMPLES = {
    "plain": Sample("p.csv", "{x},{y},{z},{rx},{ry},{rz}", "x,y,z,rx,ry,rz\n"),
    "units in names": Sample(
        "p.csv",
        "{n};{Z};{Y};{X};{RX};{RY};{RZ}",
        "No;Z [mm];Y [mm];X [mm];Rx (°);Ry (°);Rz (°)\n",
    ),
    "units in a row": Sample(
        "p.tsv",
        "{X}\t{Y}\t{Z}\t{W}\t{P}\t{R}",
        "X\tY\tZ\tRoll\tPitch\tYaw\nmm\tmm\tmm\tdeg\tdeg\tdeg\n",
    ),
    "roll, pitch, yaw": Sample(
        "p.csv", "{x},{y},{z},{yaw},{pitch},{roll}", "tx,ty,tz,yaw,pitch,roll\n"
    ),
    "qw first": Sample("p.csv", "{qw},{qx},{qy},{qz},{X},{Y},{Z}", "qw,qx,qy,qz,x_mm,y_mm,z_mm\n"),
    "rostopic csv": Sample(
        "p.csv",
        "{n},{x},{y},{z},{qx},{qy},{qz},{qw}",
        "%time,"
        + ",".join(f"field.pose.position.{axis}" for axis in "xyz")
        + "".join(f",field.pose.orientation.{axis}" for axis in "xyzw")
        + "\n",
    ),
    "kuka columns": Sample("p.csv", "{X},{Y},{Z},{A},{B},{C}", "X,Y,Z,A,B,C\n"),
    "fanuc columns": Sample("p.csv", "{X},{Y},{Z},{W},{P},{R}", "X,Y,Z,W,P,R\n"),
    "abb columns": Sample("p.csv", "{X},{Y},{Z},{qw},{qx},{qy},{qz}", "X,Y,Z,q1,q2,q3,q4\n"),
    "urscript": Sample("p.script", "p[{x},{y},{z},{rx},{ry},{rz}]"),
    "ur program": Sample(
        "p.script",
        "  movel(p[{x}, {y}, {z}, {rx}, {ry}, {rz}], a=1.2, v=0.25)",
        "def job():\n  set_tcp(p[0.0,0.0,0.0,0.0,0.0,0.0])\n  # p[1,2,3,0,0,0]\n",
        "end\n",
    ),
    "rtde lists": Sample("p.txt", "[{x}, {y}, {z}, {rx}, {ry}, {rz}]", option="ur"),
    "ur pendant": Sample(
        "p.txt", "{X} {Y} {Z} {rx} {ry} {rz}", "Poses of 3 May\n", option="ur-pendant"
    ),
    "kuka": Sample(
        "p.dat",
        "DECL E6POS XP{n}={{X {X},Y {Y},Z {Z},A {A},B {B},C {C},S 2,T 35}}\n"
        "DECL FDAT FP{n}={{TOOL_NO 0,BASE_NO 0,IPO_FRAME #BASE}}",
        "&ACCESS RVP\nDEFDAT job\n;FOLD {X 1}\n",
        "ENDDAT\n",
    ),
    "fanuc": Sample(
        "p.ls",
        "P[{n}]{{\n   GP1:\n\tUF : 0, UT : 0,\t\tCONFIG : 'N U T, 0, 0, 0',\n"
        "\tX =  {X}  mm,\tY =  {Y}  mm,\tZ =  {Z}  mm,\n"
        "\tW =  {W} deg,\tP =  {P} deg,\tR =  {R} deg\n}};",
        "/PROG  JOB\n/MN\n   1:J P[1] 100% FINE    ;\n/POS\n",
        "/END\n",
    ),
    "yaskawa": Sample(
        "p.JBI",
        "C0000{n}={X},{Y},{Z},{W},{P},{R}",
        "/JOB\n//NAME JOB\n//POS\n///NPOS 5,0,0,0,0,0\n///TOOL 0\n///POSTYPE BASE\n///RECTAN\n",
        "//INST\nNOP\nMOVL C00000 V=100.0\nEND\n",
    ),
    "abb": Sample(
        "p.mod",
        "  CONST robtarget p{n}:=[[{X},{Y},{Z}],[{qw},{qx},{qy},{qz}],[0,0,0,0],"
        "[9E+09,9E+09,9E+09,9E+09,9E+09,9E+09]];",
        "MODULE Job\n  PERS tooldata t:=[TRUE,[[0,0,90],[1,0,0,0]],[1,[0,0,1],[1,0,0,0],0,0,0]];\n",
        "  PROC main()\n    MoveL p0,v100,fine,tool0\\WObj:=wobj0;\n  ENDPROC\nENDMODULE\n",
    ),
    "ros": Sample("p.txt", "{x} {y} {z} {qx} {qy} {qz} {qw}", option="ros"),
    "ros echo": Sample(
        "p.yaml",
        "pose:\n  position:\n    x: {x}\n    y: {y}\n    z: {z}\n"
        "  orientation:\n    x: {qx}\n    y: {qy}\n    z: {qz}\n    w: {qw}\n---",
    ),
    "tum": Sample(
        "p.txt", "1{n}.5 {x} {y} {z} {qx} {qy} {qz} {qw}", "# a recording\n", option="tum"
    ),
    "4x4": Sample(
        "p.txt", "{a} {b} {c} {X}\n{d} {e} {f} {Y}\n{g} {h} {i} {Z}\n0 0 0 1\n", option="mm"
    ),
    "16 in a line": Sample("p.csv", _MATRIX + ", 0, 0, 0, 1", option="m"),
    "12 in a line": Sample("p.txt", _MATRIX.replace(",", ""), option="m"),
    "moveit": Sample(
        "p.yaml", f"- effector_wrt_world: [{_MATRIX}, 0, 0, 0, 1]\n  object_wrt_sensor: {_STILL}"
    ),
    "easy_handeye2": Sample(
        "p.samples",
        f"- robot: {TRANSFORM}\n  tracking: {_AT_REST}",
        "parameters:\n  name: ''\n  calibration_type: ''\nsamples:\n",
    ),
    "camodocal": Sample(
        "p.yml",
        f"T1_{{n}}: !!opencv-matrix\n   rows: 4\n   cols: 4\n   dt: d\n"
        f"   data: [ {_MATRIX}, 0., 0., 0., 1. ]\n"
        f"T2_{{n}}: !!opencv-matrix\n   rows: 4\n   cols: 4\n   dt: d\n   data: {_STILL}",
        "%YAML:1.0\n",
    ),
    "numbered lines": Sample(
        "p.txt", "Touch {n}: [{X}, {Y}, {Z}, {rx}, {ry}, {rz}]", option="ur-pendant"
    ),
    "a log": Sample(
        "p.log",
        "2026-03-0{n} 10:15:0{n},120 INFO flange P{n} = ({x}, {y}, {z}, {qx}, {qy}, {qz}, {qw})",
        option="ros",
    ),
    "names and values": Sample(
        "p.txt", "Point {n}: X={X} mm  Y={Y} mm  Z={Z} mm  Rx={RX} deg  Ry={RY} deg  Rz={RZ} deg"
    ),
    "index first": Sample("p.txt", "{n} {X} {Y} {Z} {A} {B} {C}", option="kuka"),
    "a number in each line": Sample("p.txt", "{X}\n{Y}\n{Z}\n{W}\n{P}\n{R}\n", option="fanuc"),
    "printed matrices": Sample(
        "p.txt",
        "Pose {n}\n[[{a} {b} {c} {x}]\n [{d} {e} {f} {y}]\n [{g} {h} {i} {z}]\n [0. 0. 0. 1.]]",
        option="m",
    ),
    "printed rvec and tvec": Sample(
        "p.txt", "rvec:\n[[{rx}]\n [{ry}]\n [{rz}]]\ntvec:\n[[{X}]\n [{Y}]\n [{Z}]]", option="mm"
    ),
    "matrix columns": Sample(
        "p.csv",
        "{x},{y},{z},{a},{b},{c},{d},{e},{f},{g},{h},{i}",
        "x,y,z,r11,r12,r13,r21,r22,r23,r31,r32,r33\n",
    ),
    "json lines": Sample(
        "p.jsonl", '{{"n": {n}, "position_mm": [{X}, {Y}, {Z}], "rpy_deg": [{W}, {P}, {R}]}}'
    ),
    "xml attributes": Sample(
        "p.xml",
        '<pose x="{X}" y="{Y}" z="{Z}" a="{A}" b="{B}" c="{C}"/>',
        "<?xml version='1.0'?>\n<poses>\n",
        "</poses>\n",
    ),
}
# A file for each pose.
SINGLES = {
    "halcon": Sample(
        "pose_{n}.dat",
        "#\n# 3D POSE PARAMETERS\n#\n\nf 2\n\n# [deg]\nr {W} {P} {R}\n\n# [m]\nt {x} {y} {z}",
    ),
    "industrial_calibration": Sample(
        "{n}.yaml", "x: {x}\ny: {y}\nz: {z}\nqz: {qz}\nqx: {qx}\nqw: {qw}\nqy: {qy}"
    ),
    "visp": Sample(
        "pose_rPe_{n}.yaml",
        "rows: 6\ncols: 1\ndata:\n  - [{x}]\n  - [{y}]\n  - [{z}]\n  - [{rx}]\n  - [{ry}]\n  - "
        "[{rz}]",
    ),
    "zivid": Sample(
        "pos{n}.yaml",
        "__version__:\n  serializer: 1\n  data: 1\nFloatMatrix:\n  Data: [\n    [{a}, {b}, {c}, "
        "{X}],\n"
        "    [{d}, {e}, {f}, {Y}],\n    [{g}, {h}, {i}, {Z}],\n    [0, 0, 0, 1]]",
    ),
    "older zivid": Sample(
        "pos{n}.yaml",
        "PoseState: !!opencv-matrix\n   rows: 4\n   cols: 4\n   dt: d\n"
        "   data: [ {a}, {b}, {c}, {X}, {d}, {e}, {f}, {Y},\n     {g}, {h}, {i}, {Z}, 0., 0., "
        "0., 1. ]",
        "%YAML:1.0\n---\n",
    ),
}

_K = "600, 0, 322.5, 0, 601, 241, 0, 0, 1"
_D = "-0.1, 0.05, 1e-05, 0.002, 0"
LENS = [600, 601, 322.5, 241], [-0.1, 0.05, 1e-5, 0.002, 0]
LENSES = {
    "opencv": f"%YAML:1.0\n---\nM1: !!opencv-matrix\n   rows: 3\n   cols: 3\n   dt: d\n"
    f"   data: [ {_K} ]\nD1: !!opencv-matrix\n   rows: 1\n   cols: 5\n   dt: d\n   data: [ {_D} "
    "]\n",
    "opencv 5.1": f"%YAML 1.2\n---\nK: !!opencv-matrix {{rows: 3, cols: 3, dt: d, data: [{_K}]}}\n"
    f"dist: !!opencv-nd-matrix {{sizes: [5], dt: d, data: [{_D}]}}\n",
    "a comment above": f"# Kamera\n%YAML:1.0\n---\nK: [{_K}]\nD: [{_D}]\n",
    "opencv xml": '<?xml version="1.0"?>\n<opencv_storage><camera_matrix type_id="opencv-matrix">'
    f"<rows>3</rows><cols>3</cols><dt>d</dt>\n<data>{_K.replace(',', '')}</data></camera_matrix>\n"
    f"<distCoeffs><dt>d</dt><data>{_D.replace(',', '')}</data></distCoeffs></opencv_storage>\n",
    "camera_info": "image_width: 640\nimage_height: 480\ncamera_name: wrist\n"
    f"camera_matrix: {{rows: 3, cols: 3, data: [{_K}]}}\ndistortion_model: plumb_bob\n"
    f"distortion_coefficients: {{rows: 1, cols: 5, data: [{_D}]}}\n"
    "rectification_matrix: {rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}\n"
    "projection_matrix: {rows: 3, cols: 4, data: [580, 0, 320, 0, 0, 590, 240, 0, 0, 0, 1, 0]}\n",
    "camera_info message": f"height: 480\nwidth: 640\nd: [{_D}]\nk: [{_K}]\n"
    "roi: {height: 0, width: 0}\n---\n",
    "json": '{"fx": 600, "fy": 601, "cx": 322.5, "cy": 241, "k1": -0.1, "k2": 0.05, '
    '"p1": 1e-5, "p2": 0.002}',
    "bare": f"600 0 322.5\n0 601 241\n0 0 1\n\n{_D.replace(',', '')}\n",
    "bare, in another order": f"{_D}\n{_K}\n640 480\n",
    "other words": f"Kamera\n{_K}\nVerzeichnung\n{_D}\n",
    "ost": f"[image]\nwidth\n640\nheight\n480\n\ncamera matrix\n{_K}\n\ndistortion\n{_D}\n\n"
    "projection\n590 0 320 0\n0 591 240 0\n0 0 1 0\n",
    "undistorted": f'{{"new": [550, 0, 320, 0, 551, 240, 0, 0, 1], "own": [{_K}], "c": [{_D}]}}',
    "focal length": f"focal_length: [600, 601]\nprincipal_point: [322.5, 241]\ndistortion: [{_D}]",
    "a number in each line": f"{_K}, {_D}".replace(", ", "\n"),
    "printed": "Camera matrix:\n [[600. 0. 322.5]\n [0. 601. 241.]\n [0. 0. 1.]]\n"
    "Distortion coefficients:\n [[-1.0e-01 5.0e-02 1.0e-05 2.0e-03\n   0.0e+00]]\nrms: 0.2\n",
    "columns": f"fx,fy,cx,cy,k1,k2,p1,p2,k3\n600,601,322.5,241,{_D}\n",
    "names and values": f"fx = 600\nfy = 601\ncx = 322.5\ncy = 241\ndist = [{_D}]\n",
    "kalibr": "cam0:\n  intrinsics: [600, 601, 322.5, 241]\n  distortion_model: radtan\n"
    "  distortion_coeffs: [-0.1, 0.05, 1e-05, 0.002]\n  resolution: [640, 480]\n",
    "realsense": '{"width": 640, "height": 480, "ppx": 322.5, "ppy": 241, "fx": 600, "fy": 601, '
    f'"model": "brown_conrady", "coeffs": [{_D}]}}',
}
