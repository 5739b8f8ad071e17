"""One line of free text, parted into runs of numbers and the words before each."""

import re
import unicodedata
from dataclasses import dataclass, field

from cellcal.formats import names
from cellcal.formats.files import IMAGE_SUFFIXES
from cellcal.formats.named_array import NUMBER, is_number
from cellcal.formats.table import is_comment

_NOISE = re.compile(
    r"(?<![\w.-])(?:\d{4}[-/]\d\d[-/]\d\dT?|\d\d?[./]\d\d?[./]\d{4})(?![\w.-]{0,99}\.[A-Za-z])"
    r"|(?<![\d.:])\d\d?:\d\d:\d\d(?:\.\d+|,\d{3}(?= ))?Z?"  # a date, above, and a time
    r"|(?<![\w.,+-])(?:[(\[]?\d+[)\]]?|\[[\d.]+\]) ?(?=[:=]|- )|#\d+\b|^ *\d+\)"  # a counter
    r"|(?<= )\d+/\d+ ?(?=:)|(?<=[^\W\d] )\(\d+\):? *$"  # a counter of so many, and a count
    r"|^\w+ ?= ?(?=\[?\{ ?['\"])"  # the name of a Python dict
    r"|(?:np\.)?(?:array|matrix)(?=\()|dtype=[\w.]+"  # as NumPy prints
    r"|\s(?:#|//)\s.*"  # a comment
)
# Brackets around one number may be a spreadsheet's minus sign, so they stay, and are refused.
_BRACKETS = re.compile(r"""(\(\d+[.,]?\d*\))|[][(){}"'=:]""")
_WITH_UNIT = re.compile(rf"({NUMBER}(?:,\d+)?)(mm|cm|m|deg|rad|°)")
# What is meant for a number, though it is none.
_BROKEN = re.compile(r"[-+−.(]*\d(?!\d*[^\W\d]+$)|.*\d\.\d|[-+]?(?:nan|inf|n/a)$|#\S|\?$", re.I)
_NAMED_AXES = re.compile(r"\bX ?[-+]?\d*\.\d+\W+Y ?[-+.\d]", re.I)
_AXIS_NAME = re.compile(r"\b(R?[XYZ]|[ABCWPR])(?=[-+]?\.?\d)", re.I)
_ONLY_NUMBERS = re.compile(r"[-+\d., \teE]*")


@dataclass
class Run:
    label: str
    cells: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)

    @property
    def last_word(self) -> str:
        return self.label.rpartition(" ")[2]

    @property
    def key(self) -> str:
        """Its label without counters, though `q1 = 0.5` keeps its number, and then its units."""
        counter = r"\d+(?!\d*$)" if len(self.cells) == 1 else r"\d+"
        label = re.sub(counter, "", self.label).split()
        if self.units and not label:
            label = ["values"]
        return " ".join([*label, *self.units])


@dataclass
class Line:
    text: str
    runs: list[Run] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    images: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        return sum(len(run.cells) for run in self.runs)

    @property
    def wording(self) -> str:
        """Its words, without their digits."""
        return " ".join(re.sub(r"[\d.]", " ", " ".join(self.words)).split())[:100]

    @property
    def is_title(self) -> bool:
        """Whether it is words, with at most a counter or the numbers of a date."""
        if not (self.words and self.runs):
            return bool(self.words)
        are_counters = all(cell.isdigit() for run in self.runs for cell in run.cells)
        return self.count < 3 and are_counters and ":" not in self.text


def tokens(text: str) -> list[str]:
    # In columns of a fixed width, a minus or a digit can take the place of the space.
    text = re.sub(r"(\.\d{1,20})(?=-\d{1,9}\.\d)", r"\1 ", text)
    if _NAMED_AXES.search(text[:200]):
        text = _AXIS_NAME.sub(r"\1 ", text)
    if not _ONLY_NUMBERS.fullmatch(text):
        text = unicodedata.normalize("NFKC", text)
        text = re.sub(r"np\.float\d+\(([^()]{0,40})\)", r"\1", text)
        text = _BRACKETS.sub(lambda match: match[1] or " ", _NOISE.sub(" ", text))
    text = " ".join(text.split()).strip(" ,;|")
    # A comma is a decimal one where something else parts the numbers, or in a lone number.
    others = re.search(r"[;|]|\d [-+−\d.]", text) and not re.search(r", |,[-\d.]+,", text)
    alone = re.fullmatch(r"[^,.]*(?<![^ ])[-+−]?\d+,\d+(?: \w+)?", text[:200])
    return re.split(r" ?[;|] ?| " if others or alone else r" ?[,;|] ?| ", text) if text else []


def parse_line(text: str) -> Line:
    line = Line(text)
    if is_comment(text.strip()):
        return line
    label: list[str] = []
    run = None
    for token in tokens(text):
        cell, unit = _cell_and_unit(token, is_in_run=run is not None)
        if cell is not None:
            if run is None:
                run = Run(_label(label, line.runs))
                line.runs.append(run)
                label = []
            run.cells.append(cell)
        elif token.lower().endswith(IMAGE_SUFFIXES):
            line.images.append(token)
        elif not unit and re.search(r"[^\W\d]", token):
            line.words.append(token)
            label.append(token)
            run = None
        if run and unit and unit not in run.units:
            run.units.append(unit)
    for run in line.runs:
        while not run.cells[-1]:
            run.cells.pop()
    return line


def _cell_and_unit(token: str, *, is_in_run: bool) -> tuple[str | None, str]:
    """The number that a token is meant for, and the unit that it names. It may do neither."""
    if is_number(token):
        return token, ""
    if with_unit := _WITH_UNIT.fullmatch(token):
        return with_unit[1], with_unit[2]
    if is_in_run and token in names.UNITS:
        return None, token
    is_a_gap = is_in_run and not re.search(r"\w", token)
    is_broken = _BROKEN.match(token[:200]) and not token.lower().endswith(IMAGE_SUFFIXES)
    return (token if is_a_gap or is_broken else None), ""


def _label(words: list[str], earlier: list[Run]) -> str:
    """The words before a run. In `robot: x=1 y=2`, the y is the robot's too."""
    is_a_part = len(words) == 1 and (len(words[0]) <= 5 or names.part_of(words[0]))
    if earlier and is_a_part and not names.side_of(words[0]):
        words = earlier[-1].label.split()[:-1] + words
    return " ".join(words)[-100:]
