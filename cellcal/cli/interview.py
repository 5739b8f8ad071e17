"""Questions at a terminal. They go to standard error, like all that is not a result."""

import re
from collections.abc import Mapping

from rich.prompt import FloatPrompt, Prompt

from cellcal.console import plain_console, say


class _NumberPrompt(FloatPrompt):
    """As people type a length: also with a decimal comma, or with its unit."""

    validate_error_message = "Give a number, such as 12.5."

    def process_response(self, value: str) -> float:
        number = value.strip().lower().removesuffix("mm")
        # 1,200 could mean thousands, so that is asked again.
        return super().process_response(re.sub(r",(?=\d\d?\s*$)", ".", number))


class TerminalInterviewer:
    def __init__(self) -> None:
        self._console = plain_console()

    def choice(self, question: str, options: Mapping[str, str], default: str) -> str:
        self._console.print()
        described = {name: words for name, words in options.items() if words}
        width = max(map(len, options))
        for name, words in described.items():
            say(self._console, f"  {name:<{width}}  {words}")
        return Prompt.ask(
            question,
            console=self._console,
            choices=list(options),
            case_sensitive=False,
            show_choices=len(described) < len(options),
            default=default,
        )

    def number(self, question: str, default: float, least: float, most: float) -> float:
        while True:
            answer = _NumberPrompt.ask(
                question, console=self._console, default=round(float(default), 1)
            )
            if least <= answer <= most:
                return int(answer) if answer == int(answer) else answer
            say(self._console, f"Give a number from {least:g} to {most:g}.")

    def text(self, question: str) -> str:
        return Prompt.ask(f"{question} (Enter skips it)", console=self._console)
