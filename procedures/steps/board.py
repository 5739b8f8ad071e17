"""Have a person move the board, and keep a record of where it is."""

from dataclasses import replace

from cellcal.drivers.protocols import Step
from cellcal.procedures.engine import Engine
from cellcal.records.cell import BoardPlace


def release_board(engine: Engine) -> None:
    """Have it taken off the flange, if it comes off. What is on record may be out of date."""
    if engine.config.board.removable and not engine.board_off:
        _note(engine, "unknown")
        text = "Take the board and its bracket off the flange, and enter the new payload."
        engine.carry_out(Step("board-off", "", text))
        _note(engine, "away")
        engine.expect_board(on_flange=False)


def have_laid(engine: Engine, station: str, text: str) -> None:
    is_board = engine.config.test.tiles == "board"
    if is_board or engine.config.board.removable:
        _note(engine, "away" if is_board else engine.board, laid=True)
    engine.carry_out(Step("place", station, text))


def return_board(engine: Engine) -> None:
    if engine.board == "home":
        return
    text = (
        "Put the board back on the flange, and enter the payload that goes with it."
        if engine.config.camera.is_fixed
        else "Put the board back where it lay for `view`, within 5 mm, and fix it."
    )
    engine.expect_board(on_flange=True)
    _note(engine, "unknown", laid=engine.config.test.tiles == "board")
    engine.carry_out(Step("board-home", "", text))
    _note(engine, "home")


def _note(engine: Engine, place: BoardPlace, *, laid: bool = False) -> None:
    """Before a step it is unknown, since the step may be cut off half done."""
    engine.board, outfit = place, engine.cell.outfit()
    if engine.keeps_records:
        run = engine.run.folder.name if laid else outfit.board_laid_in
        engine.cell.store_outfit(replace(outfit, board=place, board_laid_in=run))
