"""Poses in robot programs: URScript, KUKA's KRL, FANUC's LS, Yaskawa's JBI and ABB's RAPID."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from cellcal.errors import BadInput
from cellcal.formats.named_array import (
    MAX_ROWS,
    NUMBER,
    NamedArray,
    Origin,
    bad_row,
    require_few,
    to_number,
)
from cellcal.result import Finding, warning

MAX_ALIASES = 4  # variables, each set to the one before
_MOVES = ("movel", "movej", "movep", "lin", "ptp")
_FLAGS = re.IGNORECASE | re.MULTILINE
_VALUE = r"\s{0,99}([^\s,;\[\]{}]{1,60})\s{0,99}"


def _listed(count: int) -> str:
    return ",".join([_VALUE] * count)


def _named(letters: str, before: str, after: Callable[[str], str]) -> str:
    return r",\s{0,99}".join(f"{letter}{before}{_VALUE}{after(letter)}" for letter in letters)


@dataclass(frozen=True)
class Language:
    """Regular expressions. Wherever `start` matches, `pose` or `joints` must too."""

    words: str
    example: str
    sign: str
    ignored: str
    start: str
    pose: str
    joints: str = "(?!)"
    tool: str = "(?!)"
    frame: str = "(?!)"
    sets_tool: str = "(?!)"  # its group is what the tool is set to
    variable: str = "(?!)"  # its groups are a variable's name and its value


LANGUAGES = (
    Language(
        "fanuc",
        "P[1]{ GP1: UF : 0, UT : 1, X = 1 mm, Y = 2 mm, Z = 3 mm, W = 4 deg, P = 5 deg, R = 6 deg}",
        sign=r"^/(?:PROG|POS)\b|GP1 ?:",
        ignored=r"\A(?s:.*?)^/POS\b",
        start=r"\bP ?\[[^\]\n]{0,60}\]|\bGP1 ?:",
        pose=r"(?:P ?\[[^\]\n]{0,60}\]\s{0,99}\{\s{0,99})?GP1 ?:[^{}=]{0,300}?\b"
        + _named("XYZWPR", " {0,9}=", lambda letter: "mm ?" if letter in "XYZ" else "deg"),
        joints=r"(?:P ?\[[^\]\n]{0,60}\]\s{0,99}\{\s{0,99})?GP1 ?:[^{}=]{0,300}?\bJ1 {0,9}=",
        tool=r"\bUT ?: ?[1-9]\d?",
        frame=r"\bUF ?: ?[1-9]\d?",
    ),
    Language(
        "yaskawa",
        "C00000=400,-100,300,170,-20,30 under ///RECTAN",
        sign=r"^///(?:RECTAN|PULSE)|^[CP]\d{3,5}=",
        ignored=r"^'.*|^//INST(?s:.*)",
        start=r"^[CP]\d{3,5}\b|^///PULSE|^(?![/BE])(?:[^,\n]{0,99},){5}",
        pose=rf"[CP]\d{{3,5}}={_listed(6)}(?:(?<!\n),.*)?$",
        joints=r"///PULSE(?s:.*?)(?=^///RECTAN|\Z)",
        tool=r"^///TOOL +[1-9]\d?",
        frame=r"^///(?:USER +\d+|POSTYPE +USER)",
    ),
    Language(
        "kuka",
        "{X 400, Y -100, Z 300, A 30, B -20, C 170}",
        sign=r"\bE6(?:POS|AXIS)\b|\{ ?X(?: +[-+.\d]|[-+][.\d])",
        ignored=r";.*|\b(?:TOOL|BASE)_DATA\b.*|\$(?:TOOL|BASE) ?=.*",
        start=r"\b(?:E6)?(?:POS|AXIS) +\w{1,40} ?=|\{ ?(?:\w{1,6}: ?)?(?:X|A1)[-+ ]",
        pose=r"[^{\n]{0,60}\{ ?(?:\w{1,6}: ?)?"
        + _named("XYZABC", "(?=[-+ ])", lambda _: "")
        + "[,}]",
        joints=r"[^{\n]{0,60}\{ ?(?:\w{1,6}: ?)?A1[-+ ]",
        tool=r"\bTOOL_NO +[1-9]\d?|\bBAS ?\( ?#TOOL ?, ?[1-9]\d?\)",
        frame=r"\bBASE_NO +[1-9]\d?|\bBAS ?\( ?#BASE ?, ?[1-9]\d?\)|\$BASE ?= ?(?!\$| ).*",
        sets_tool=r"\$TOOL ?= ?(?!\$NULLFRAME| )(.*)",
        variable=r"\b(\w{1,40}) ?= ?(\{[^{}\n]{0,300}\})",
    ),
    Language(
        "abb",
        "[[400,-100,300],[1,0,0,0],[0,0,0,0],[9E9,9E9,9E9,9E9,9E9,9E9]]",
        sign=rf"\b(?:rob|joint)target\b|\[ ?\[{_listed(3)}\] ?, ?\[{_listed(4)}\]",
        ignored=r"!.*|(?:\b(?:tool|wobj|load|speed|zone)data\b|\[ ?(?:TRUE|FALSE))[^;]{0,2000};",
        start=r"\b(?:rob|joint)target +\w{1,40} ?:=|\[ ?\[(?! ?\[)",
        pose=rf"(?:robtarget[^\[;]{{1,99}})?\[ ?\[{_listed(3)}\] ?,\s{{0,99}}\[{_listed(4)}\]",
        joints=r"jointtarget[^;]{0,2000};|\[ ?\[" + _listed(6) + r"\]",
        tool=r"\bMove[JL] [^;]{0,999},\s?(?!tool0\b)([a-z]\w*)(?=\s?(?:\\WObj|;))",
        frame=r"\\WObj ?:= ?(?!wobj0\b)\w+",
    ),
    Language(
        "ur",
        "p[0.4, -0.1, 0.3, 2.919, 0.734, 0.581]",
        sign=r"\bp ?\[",
        # PolyScope also writes its features as poses, the base's as zeros.
        ignored=r"#.*|\bset_tcp ?\(.*|\b(?:Plane|Line)_\d{1,9} ?=.*"
        r"|\bp\[(?: ?0(?:\.0{1,9})?[,\]]){6}",
        start=r"\b\d*p ?\[",
        pose=rf"p ?\[{_listed(6)}\]",
        frame=r"\bpose_trans\b",
        sets_tool=r'\bset_tcp ?\( ?(?:pose ?= ?)?([^\n"]{0,400})(?<![, ])(?:, ?".{0,99})? *\)',
        variable=r"\b(\w{1,40}) {0,9}= {0,9}(p ?\[[^\]]{0,300}\]|[a-z]\w{0,40}(?= *$))",
    ),
)


def language_of(text: str) -> Language | None:
    head = text[:100_000]
    return next((each for each in LANGUAGES if re.search(each.sign, head, _FLAGS)), None)


@dataclass(frozen=True)
class Program:
    poses: NamedArray
    tools: NamedArray | None  # the tool that was set for each pose, if the program gives them all
    notes: tuple[Finding, ...]


@dataclass(frozen=True)
class _Tool:
    line: int
    statement: str
    cells: list[str] | None  # None if the program does not hold its numbers


def read_program(path: Path, text: str, language: Language) -> Program:
    tools, code = _tools(text, language)
    code = re.sub(language.ignored, lambda match: "\n" * match[0].count("\n"), code, flags=_FLAGS)
    pose, joints = (re.compile(pattern, _FLAGS) for pattern in (language.pose, language.joints))
    starts = [m.start() for m in islice(re.finditer(language.start, code, _FLAGS), 3 * MAX_ROWS)]
    found: list[tuple[int, re.Match[str]]] = []
    skipped = []
    line = 1
    counted = done = 0  # how far into the code lines are counted, and poses are read
    for start in starts:
        if start < done:
            continue
        line += code.count("\n", counted, start)
        counted = start
        if match := pose.match(code, start):
            found.append((line, match))
            require_few(len(found), path)
        elif match := joints.match(code, start):
            skipped.append(line)
        else:
            raise _broken(path, line, language)
        done = match.end()
    require_few(len(starts) // 3 + 1, path)
    if not found:
        raise BadInput(
            "no-poses",
            f"{path} holds no Cartesian poses{', only joint positions' if skipped else ''}. "
            f"Record them in the form {language.example}.",
        )
    lines = [line for line, _ in found]
    _require_no_stray_row(path, code, {*lines, *skipped}, language)
    origins = [Origin(f"{path}, line {line}") for line in lines]
    poses = NamedArray("", [list(match.groups()) for _, match in found], origins)
    poses = replace(poses, stated=language.words)
    starts = [tool.line for tool in tools]
    active = [tools[count - 1].cells for line in lines if (count := bisect(starts, line))]
    rows = [cells for cells in active if cells]
    offsets = replace(poses, rows=rows) if len(rows) == len(poses) else None
    return Program(poses, offsets, tuple(_notes(path, text, language, skipped, tools, offsets)))


def _tools(text: str, language: Language) -> tuple[list[_Tool], str]:
    """Each place that sets the tool, and the text without the variables that hold a tool."""
    code = re.sub("[#;].*", lambda comment: " " * len(comment[0]), text)
    settings = list(islice(re.finditer(language.sets_tool, code, _FLAGS), MAX_ROWS))
    if not settings:
        return [], text
    definitions: dict[str, list[re.Match[str]]] = {}
    for match in islice(re.finditer(language.variable, code, _FLAGS), 2 * MAX_ROWS):
        definitions.setdefault(match[1].lower(), []).append(match)

    # A few variables that nothing uses, beside many moves, are spare tools and no poses.
    uses = Counter(re.findall(r"\w+", code.lower()))
    unused = {name for name, same in definitions.items() if uses[name] == len(same)}
    moves = sum(uses[word] for word in _MOVES)
    holding = unused if 2 * len(unused) < moves else set()
    line_starts = [match.end() for match in re.finditer("\n", code)]
    tools = []
    for setting in settings:
        value = setting[1].strip()
        for _ in range(MAX_ALIASES):
            holding |= set(re.findall(r"\b\w+(?= ?(?:[,):]|$))", value.lower()))
            if same := definitions.get(value.lower()):
                latest = bisect(same, setting.start(), key=re.Match.start) - 1
                value = same[max(latest, 0)][2]
        pose = re.fullmatch(language.pose, value, _FLAGS)
        line = bisect(line_starts, setting.start()) + 1
        tools.append(_Tool(line, setting[0].strip(), list(pose.groups()) if pose else None))

    def without_tool(match: re.Match[str]) -> str:
        return "\n" * match[0].count("\n") if match[1].lower() in holding else match[0]

    return tools, re.sub(language.variable, without_tool, text, flags=_FLAGS)


def _broken(path: Path, line: int, language: Language) -> BadInput:
    return bad_row(
        f"{path}, line {line}",
        f"this pose is broken. Write it as {language.example}, or remove it.",
    )


def _require_no_stray_row(path: Path, code: str, used: set[int], language: Language) -> None:
    """In a plain list, a line of numbers that is no pose has lost its opening."""
    lines = [(n, line) for n, line in enumerate(code.split("\n"), start=1) if line.strip()]
    if len(used) < 0.6 * len(lines):
        return
    for place, line in lines:
        is_other = place in used or re.match(r"/|[BE][CPX]\d", line)  # Yaskawa's other axes
        if not is_other and len(re.findall(rf"{NUMBER} ?[,\]}}]", line[:999])) >= 5:
            raise _broken(path, place, language)


def _notes(
    path: Path,
    text: str,
    language: Language,
    skipped: list[int],
    tools: list[_Tool],
    offsets: NamedArray | None,
) -> Iterator[Finding]:
    def named(pattern: str) -> str:
        matches = islice(re.finditer(pattern, text, _FLAGS), MAX_ROWS)
        return ", ".join(sorted({match[match.re.groups][:80] for match in matches})[:5])

    set_to = {tool.statement[:80] for tool in tools if any(map(to_number, tool.cells or ["1"]))}
    if listed := ", ".join(sorted(set_to)[:5]) or named(language.tool):
        remedy = "Record the bare flange, and never mix tools."
        if offsets:
            remedy = "To take the tool's offset out of them, give --pose-format flange."
        yield warning(
            "active-tool",
            f"{path} names an active tool ({listed}), so its poses are that tool's and not the "
            f"flange's. Results are relative to it, unless its offset is zero. {remedy}",
        )
    if frames := named(language.frame):
        yield warning(
            "user-frame",
            f"{path} names a user frame ({frames}), so its poses may be in that frame and not in "
            "the base. Results are then in it too. Record in the base frame, and never mix frames.",
        )
    if skipped:
        yield warning(
            "joint-positions",
            f"{path} also holds joint positions, first at line {skipped[0]}. They are left out: "
            "check that nothing pairs with them.",
        )
