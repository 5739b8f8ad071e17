"""Find the lists of poses among a file's named arrays."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise

from cellcal.formats import layouts, names
from cellcal.formats.columns import with_vectors
from cellcal.formats.conventions import parse
from cellcal.formats.files import IMAGE_SUFFIXES
from cellcal.formats.named_array import NamedArray, is_number, side_by_side
from cellcal.formats.pose_table import PoseTable

MIN_POSES = 4  # fewer solve nothing, so beside a longer list they are something else
MAX_LOST_ROWS = 3  # by which the counts of poses and views may differ
MAX_FORMS = 4  # in which one pose gives its rotation
MAX_LISTS = 50  # the longest ones are kept
# Where each number of a position and a rotation matrix stands in a 3x4 matrix.
_MATRIX_ORDER = (3, 4, 5, 0, 6, 7, 8, 1, 9, 10, 11, 2)


def find_pose_lists(arrays: Sequence[NamedArray]) -> list[PoseTable]:
    """Every list of poses, of points and of joint angles. A file may hold many, or none."""
    numeric = [array for array in with_vectors(arrays) if any(map(is_number, array.cells[:50]))]
    likely = [array for array in numeric if not names.has_word(_last_key(array), names.NO_POSE)]
    tables = _singles_joined(_tables(likely) or _tables(numeric))
    if len(tables) > MAX_LISTS:
        tables = sorted(tables, key=len)[-MAX_LISTS:]
    texts = [array for array in arrays if array.cells and not is_number(array.cells[0])]
    texts += [array for array in arrays if names.column_named(array.key).role == "image"]
    tables = [_with_its_columns(table, texts, tables) for table in tables]
    return [part for table in tables for part in _divided(table, texts)]


def _tables(arrays: list[NamedArray]) -> list[PoseTable]:
    tables = list(_from_parts([array for array in arrays if _part(array)]))
    for array in arrays:
        if array.width in (6, 7) and names.has_word(_last_key(array), names.JOINT_WORDS):
            stated = parse("joints") | _stated(array)
            tables.append(PoseTable(array.name, array, stated))
        elif not _part(array):
            tables += _from_whole(array)
    return _with_plain_first(_with_opencvs_as_the_board(tables))


def _with_opencvs_as_the_board(tables: list[PoseTable]) -> list[PoseTable]:
    """Beside another list, the only one of `rvec` and `tvec` is the board's, unless a name says."""
    opencvs = [table for table in tables if _is_opencvs(table.array)]
    if len(opencvs) != 1 or len(tables) == 1 or any(table.side for table in tables):
        return tables
    board = replace(opencvs[0], name=f"{opencvs[0].name}.board".strip("."))
    return [board if table is opencvs[0] else table for table in tables]


def _last_key(array: NamedArray) -> str:
    return (array.key or array.title).rpartition(".")[2]


def _part(array: NamedArray) -> str | None:
    """Whether the array holds only positions, or only rotations."""
    part = names.part_of(array.key or array.title)
    if part == "position" and (array.width == 3 or (array.width == 1 and not array.key)):
        return part
    if part == "rotation" and (array.width in (3, 4, 9) or (array.width == 1 and not array.key)):
        is_whole = array.width == 4 and layouts.share_of_rotations(array.sample[None]) == 1
        return None if is_whole else part
    return None


def _from_parts(parts: list[NamedArray]) -> Iterator[PoseTable]:
    """Pair each position with the rotation of the same name, or else with the one beside it."""

    def plain_stem(array: NamedArray) -> tuple[str, ...]:
        title = array.title if array.key else ""
        return (title, *names.stem(array.key or array.title))

    positions = Counter(plain_stem(array) for array in parts if _part(array) == "position")

    def stem(array: NamedArray) -> tuple[str, ...]:
        is_second_pose = positions[plain_stem(array)] > 1 and _is_opencvs(array)
        return (*plain_stem(array), "tvec") if is_second_pose else plain_stem(array)

    rotations: dict[tuple[str, ...], list[NamedArray]] = {}
    for array in parts:
        if _part(array) == "rotation":
            rotations.setdefault(stem(array), []).append(array)
    stems = {stem(array) for array in parts if _part(array) == "position"}
    unpaired = [array for array in parts if (stem(array) in stems) != (stem(array) in rotations)]
    taken: set[int] = set()
    for first, second in pairwise(unpaired):
        is_free = not {id(first), id(second)} & taken
        if is_free and _part(first) != _part(second) and len(first) == len(second):
            position, rotation = sorted((first, second), key=lambda array: str(_part(array)))
            rotations[stem(position)] = [rotation]
            taken |= {id(first), id(second)}
    for array in parts:
        if _part(array) == "position":
            name = ".".join(filter(None, (array.title, " ".join(stem(array)[1:]))))
            # Of several forms of one rotation, that which says most about itself comes first.
            forms = sorted(rotations.get(stem(array), []), key=_known_aspects, reverse=True)
            name = name if array.key else array.title
            position = array.reshaped(3)
            others = [form for form in forms[1:MAX_FORMS] if len(form) == len(position)]
            yield replace(
                _from_position(name, position, forms[0] if forms else None),
                other_forms=tuple(_from_position(name, position, form) for form in others),
            )


def _is_opencvs(array: NamedArray) -> bool:
    return names.has_word(array.key or array.title, names.OPENCV_WORDS)


def _stated(array: NamedArray) -> dict[str, str]:
    return parse(f"{array.stated},{names.convention_in(array.key or array.title)}")


def _known_aspects(rotation: NamedArray) -> int:
    return 3 if rotation.width == 9 else len(_stated(rotation))


def _from_position(name: str, position: NamedArray, rotation: NamedArray | None) -> PoseTable:
    length = {aspect: word for aspect, word in _stated(position).items() if aspect == "length"}
    if rotation is None:
        return PoseTable(name, position, length)
    width, remainder = divmod(len(rotation.cells), len(position))
    stated = _stated(rotation) | length
    # Four rotation vectors beside three positions are no quaternions.
    widths = (3, 9) if stated.get("rotation") == "rotvec" else (3, 4, 9)
    if not remainder and width in widths:
        rotation = rotation.reshaped(width)
    array = side_by_side([position, rotation], position.key)
    if rotation.width == 9:
        rows = [[row[n] for n in _MATRIX_ORDER] if len(row) == 12 else row for row in array.rows]
        array = replace(array, rows=rows, columns=())
        stated |= {"rotation": "matrix"}
    return PoseTable(name, array, stated)


def _from_whole(array: NamedArray) -> Iterator[PoseTable]:
    array = layouts.with_a_pose_in_each_row(array)
    if halves := list(layouts.halves(array)):
        yield from (PoseTable(half.name, half, parse(half.stated)) for half in halves)
    elif array.width in layouts.ONE_POSE or (array.width > 2 and not array.key):
        # A title's words are too loose to state a convention.
        stated = parse(f"{names.convention_in(array.key)},{array.stated}")
        yield PoseTable(array.name, array, stated, array.width not in (3, *layouts.ONE_POSE))
    elif array.width == 3 and (
        names.side_of(array.key) or names.has_word(array.key, names.POINT_WORDS)
    ):
        yield PoseTable(array.name, array, parse(names.convention_in(array.key)))


def _with_plain_first(tables: list[PoseTable]) -> list[PoseTable]:
    """In one table or record, `x` outranks `goal x`."""
    plain = {(t.name, len(t)) for t in tables if t.kind == "poses" and t.array.columns}

    def is_outranked(table: PoseTable) -> bool:
        name = table.name
        starts = {"", *(name[:end] for end, letter in enumerate(name) if letter in " .")} - {name}
        return any((start, len(table)) in plain for start in starts)

    return [replace(table, secondary=True) if is_outranked(table) else table for table in tables]


def _singles_joined(tables: list[PoseTable]) -> list[PoseTable]:
    """Where each pose has a name of its own, such as `left` or `above`, they make one list."""
    if any(len(table) >= MIN_POSES for table in tables):
        return tables
    forms: dict[object, list[PoseTable]] = {}
    for index, table in enumerate(tables):
        innermost = table.name.partition(".")[2]
        form = (table.array.width, str(table.stated), names.side_of(innermost))
        forms.setdefault(form if len(table) == 1 else index, []).append(table)
    joined = []
    for same in forms.values():
        if {table.side for table in same} == {"arm", "camera"} and len(same) == 2:
            joined += same
            continue
        rows = [row for table in same for row in table.array.rows]
        origins = [origin for table in same for origin in table.array.origins]
        name = same[0].name.partition(".")[2] if same[1:] else same[0].name
        array = replace(same[0].array, rows=rows, origins=origins)
        joined.append(replace(same[0], name=name, array=array, other_forms=()))
    return joined


def _with_its_columns(
    table: PoseTable, texts: list[NamedArray], tables: list[PoseTable]
) -> PoseTable:
    """The table with the joint angles and the image files that the file has for its rows."""
    joints = [
        replace(other.array, stated=other.stated.get("angle", ""))
        for other in tables
        if other.kind == "joints" and len(other) == len(table) and other.array.width == 6
    ]
    texts = [array for array in texts if len(array.cells) == len(table)]
    images = [array.cells for array in texts if names.column_named(array.key).role == "image"]
    mentions = [
        array.cells
        for array in texts
        if array.cells[0].lower().endswith(IMAGE_SUFFIXES) and "depth" not in array.key.lower()
    ]
    return replace(
        table,
        joints=min(joints, key=lambda array: "target" in array.key, default=None),
        images=images[0] if images else None,
        mentions=tuple(mentions),
    )


def _divided(table: PoseTable, texts: list[NamedArray]) -> list[PoseTable]:
    """The table and its two halves, if a column of labels or its rows' headings divide it so.

    Halves whose labels name the arm and the camera take its place.
    """
    if len(table) < 2 * MIN_POSES:
        return [table]
    columns = [array.cells for array in texts if len(array.cells) == len(table)]
    headings = zip(*(origin.headings for origin in table.array.origins), strict=False)
    unnamed: list[PoseTable] = []
    for labels in chain(columns, headings):
        rows: dict[str, list[int]] = {}
        is_numbered = len(set(labels)) > 2
        for row, label in enumerate(labels):
            rows.setdefault(label.strip("0123456789 :") if is_numbered else label, []).append(row)
        counts = sorted(map(len, rows.values()))
        if len(counts) != 2 or counts[1] - counts[0] > MAX_LOST_ROWS:
            continue
        halves = [
            replace(table.taking(own), name=f"{table.name}.{label}".strip("."))
            for label, own in rows.items()
        ]
        if set(map(names.side_of, rows)) == {"arm", "camera"}:
            return halves
        unnamed = unnamed or [replace(half, secondary=True) for half in halves]
    return [table, *unnamed]
