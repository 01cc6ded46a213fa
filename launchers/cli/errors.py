"""`wsd errors`: the instances that a system gets wrong, and summaries of them."""

import sys
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from harness.core.errors import InputError
from launchers.cli import options
from launchers.terminal import messages, print_json, print_table, printable

_ROWS_IN_TERMINAL = 10  # of instances, words and confusions
_CONTEXT_IN_TERMINAL = 40  # words on each side of a target


def errors(
    a: Annotated[str, typer.Argument(help=options.SIDE_HELP)],
    b: Annotated[str | None, typer.Argument(help="Another system, to list what A gets right and B wrong.")] = None,
    tests: Annotated[
        list[str] | None,
        typer.Option("--test", metavar="SET", help="The test set. Default: all pooled, or the one in a file's name."),
    ] = None,
    words: Annotated[
        list[str] | None, typer.Option("--word", metavar="WORD", help="Only this word, as bank or bank.n. Repeatable.")
    ] = None,
    pos: Annotated[
        list[str] | None, typer.Option("--pos", metavar="POS", help="Only noun, verb, adj or adv. Repeatable.")
    ] = None,
    summary: Annotated[
        bool, typer.Option("--summary", help="Print costly words, confusions, agreement and calibration instead.")
    ] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write a searchable page instead of the list.")
    ] = None,
    grid: options.LookInOption = None,
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
    as_json: options.JsonOption = False,
) -> None:
    """List the instances that A gets wrong, or those that A gets right and B wrong."""
    from harness.evaluation.error_summaries import summarise, totals
    from harness.reporting.labels import OUTDATED_NOTE
    from launchers.sweeps.errors import find_errors

    if tests and len(tests) > 1:
        raise InputError("Give --test once. `--test pooled` joins all the test sets of the runs.")
    found = find_errors(a, b, tests[0] if tests else None, words or (), pos or (), grid, folder)
    if found.caveats.outdated:
        messages.print(OUTDATED_NOTE)
    if html:
        found.write_page(html)
        messages.print(f"Error page: {html}")
    if as_json:
        print_json(summarise(found.analysis) if summary else list(found.to_list().records()))
        return
    printer = _Printer([totals(system) for system in found.analysis.systems])
    printer.header(found.analysis.dataset, found.notes)
    if summary:
        printer.summary(summarise(found.analysis))
    elif not html:
        to_list = found.to_list()
        printer.list_title(len(to_list))
        for record in islice(to_list.records(), printer.limit):
            printer.instance(record, found.analysis.dataset)
        printer.say_if_cut(len(to_list))


def _count(value: float) -> str:
    """A number of errors, which has a fraction if it is a mean or the answers have weights."""
    return f"{value:,.1f}".removesuffix(".0")


class _Printer:
    """Prints errors and their summaries. In a terminal, lines are wrapped and long lists are cut. A pipe gets all."""

    def __init__(self, totals: Sequence[Mapping[str, Any]]) -> None:
        self.totals = {each["system"]: each for each in totals}
        self.letters = dict(zip(self.totals, "AB", strict=False))
        self.console = Console(highlight=False) if sys.stdout.isatty() else None
        self.limit = _ROWS_IN_TERMINAL if self.console else None

    def line(self, text: str | Text, label: str = "", style: str = "") -> None:
        """Prints text after a label, and indents it by that label where it wraps."""
        content = Text(printable(text)) if isinstance(text, str) else text
        if self.console is None:
            print(f"{label}{content.plain}".rstrip())
            return
        indent = cell_len(label)
        for number, part in enumerate(content.wrap(self.console, max(self.console.width - indent, 20))):
            part.rstrip()
            self.console.print(Text.assemble((" " * indent if number else label, style), part), soft_wrap=True)

    def heading(self, text: str) -> None:
        print()
        self.line(Text(printable(text), "bold"))

    def say_if_cut(self, total: int) -> None:
        if self.limit and total > self.limit:
            print()
            self.line(f"{total - self.limit:,} more are not shown. To see all, add `| less`, --json or --html FILE.")

    def header(self, dataset: str, notes: Sequence[str]) -> None:
        for name, letter in self.letters.items():
            self.line(name, f"{letter}: ")
        print()
        rows = [
            [self.letters[name], each["runs"], f"{each['n']:,}", f"{each['f1']:.1f}"]
            + [_count(each[key]) for key in ("errors", "unanswered")]
            for name, each in self.totals.items()
        ]
        print_table([printable(dataset), "runs", "n", "F1", "errors", "unanswered"], rows)
        for note in notes:
            self.line(note)
        if any(each["runs"] > 1 for each in self.totals.values()):
            self.line("Errors are a mean over runs. A system is right on an instance if more than half its runs are.")
        elif any(each["errors"] != each["wrong"] for each in self.totals.values()):
            self.line("Answers share credit. A system is right on an instance if it earns more than half.")

    def list_title(self, count: int) -> None:
        verdict = "A is wrong" if len(self.totals) == 1 else "A is right and B is wrong"
        self.heading(f"{verdict} on {count:,} {'instance' if count == 1 else 'instances'}.")

    def instance(self, record: Mapping[str, Any], dataset: str) -> None:
        source = "" if record["test"] == dataset else f" in {record['test']}"
        self.heading(f"{record['word']}   {record['id']}{source}")
        self.line(self._sentence(record), "  ")
        for key, gloss in zip(record["gold"], record["gold_glosses"], strict=True):
            self.line(f"{key}  {gloss}", "  gold  ", "green")
        for answer in record["answers"]:
            mark, colour = ("✓", "green") if answer["right"] else ("✗", "red")
            parts = [answer["sense"] or "no answer", self._figures(answer)]
            if not answer["right"]:  # a right answer's gloss stands above it
                parts.append(answer["gloss"])
            self.line("  ".join(filter(None, parts)), f"  {self.letters[answer['system']]} {mark}   ", colour)

    def _sentence(self, record: Mapping[str, Any]) -> Text:
        sentence, start, end = record["sentence"], record["start"] - 1, record["end"] + 1
        before, after = sentence[:start], sentence[end:]
        if self.console and len(words := before.split()) > _CONTEXT_IN_TERMINAL:
            before = " ".join(["…", *words[-_CONTEXT_IN_TERMINAL:], ""])
        if self.console and len(words := after.split()) > _CONTEXT_IN_TERMINAL:
            after = " ".join(["", *words[:_CONTEXT_IN_TERMINAL], "…"])
        return Text.assemble(printable(before), (printable(sentence[start:end]), "bold underline"), printable(after))

    def _figures(self, answer: Mapping[str, Any]) -> str:
        """An answer's share and probabilities, such as "(2 of 3 runs, p 0.55, gold 0.21)"."""
        figures = []
        if answer["share"] < 1:
            runs = self.totals[answer["system"]]["runs"]
            figures.append(
                f"{answer['share'] * runs:.0f} of {runs} runs" if runs > 1 else f"weight {answer['share']:.2f}"
            )
        if answer["probability"] is not None:
            figures.append(f"p {answer['probability']:.2f}")
            if not answer["right"]:
                figures.append(f"gold {answer['gold_probability']:.2f}")
        return f"({', '.join(figures)})" if figures else ""

    def summary(self, summary: Mapping[str, Any]) -> None:
        for pair in summary["pairs"]:
            self._agreement(pair)
        for system in summary["systems"]:
            letter = self.letters[system["system"]]
            self._words(letter, system["words"])
            self._confusions(letter, system["confusions"])
            self._calibration(letter, system["calibration"])
        longest = max(len(system[name]) for system in summary["systems"] for name in ("words", "confusions"))
        if self.limit and longest > self.limit:
            print()
            self.line(f"Words and confusions are cut to {self.limit}. To see all, add `| less` or --json.")

    def _agreement(self, pair: Mapping[str, Any]) -> None:
        self.heading("Agreement")
        a_right = ["A right", _count(pair["both_right"]), _count(pair["only_a"])]
        a_wrong = ["A wrong", _count(pair["only_b"]), _count(pair["both_wrong"])]
        print_table(["", "B right", "B wrong"], [a_right, a_wrong])
        self.line(f"A and B give the same answer on {pair['agreement']:.1f} % of the instances.")
        self.line(f"An oracle that follows whichever is right has an accuracy of {pair['oracle']:.1f}.")

    def _words(self, letter: str, words: Sequence[Mapping[str, Any]]) -> None:
        self.heading(f"The words that cost {letter} most")
        rows = [
            [printable(each["word"]), _count(each["n"]), _count(each["errors"]), f"{each['points']:.2f}"]
            for each in words[: self.limit]
        ]
        print_table(["word", "n", "errors", "points of recall"], rows)

    def _confusions(self, letter: str, confusions: Sequence[Mapping[str, Any]]) -> None:
        self.heading(f"The commonest confusions of {letter}")
        for each in confusions[: self.limit]:
            self.line(f"{each['word']}, {_count(each['errors'])} {'time' if each['errors'] == 1 else 'times'}")
            for key, gloss in zip(each["gold"], each["gold_glosses"], strict=True):
                self.line(f"{key}  {gloss}", "  gold  ", "green")
            self.line(f"{each['sense']}  {each['gloss']}", f"  {letter} ✗   ", "red")

    def _calibration(self, letter: str, calibration: Mapping[str, Any] | None) -> None:
        self.heading(f"The calibration of {letter}")
        if calibration is None:
            self.line(f"{letter} gives no probabilities over several senses.")
            return
        rows = [
            [
                f"{each['low']}–{each['high']}",
                _count(each["answers"]),
                f"{each['confidence']:.1f}",
                f"{each['accuracy']:.1f}",
            ]
            for each in calibration["bins"]
        ]
        print_table(["probability, %", "answers", "mean probability", "accuracy"], rows)
        self.line(f"The expected calibration error is {calibration['ece']:.1f} points.")
