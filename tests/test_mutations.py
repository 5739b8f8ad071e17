"""The table of deliberate breaks keeps up with the source and the tests."""

import ast

from benchmarks.mutations import ROOT, read_breaks


def test_each_break_has_one_place_leaves_valid_python_and_names_one_test():
    breaks = read_breaks()
    assert {fault.group for fault in breaks} == {"gate", "guard band", "journal", "units"}
    for fault in breaks:
        ast.parse(fault.broken_source(ROOT), fault.what)
        fault.test(ROOT)
