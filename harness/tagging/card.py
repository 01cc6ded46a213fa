"""The model card of an exported model."""

from harness.evaluation.study import Study
from harness.planning.entries import Entry
from harness.reporting.document import Section, Table
from harness.reporting.render.markdown import render_markdown

_USE = """
## Use

With wsd-harness installed, and with this folder's path for `DIR`:

```
wsd predict DIR{option} --text "The dog's [bark] woke us."
```

```python
import wsd

model = wsd.load("DIR"{argument})
print(model.predict("The dog's [bark] woke us.")[0].gloss)
```
"""
_LIMITS = (
    "It answers only with senses of the inventory in this folder. It favours the senses that are common in its training"
    " data, and its probabilities are not calibrated. The figures above are for words whose lemma and part of speech"
    " are given; in plain text the model must also choose those.",
    "The encoders, the inventory and the training data keep their own licences, which apply to this model too.",
)


def model_card(entry: Entry, study: Study, *, holds_code: bool) -> str:
    """Writes the README of a model folder, as Markdown."""
    members = [member.run.id for member in entry.members]
    summary = f"A word sense disambiguation model: the method {entry.run.method}, from the sweep {study.sweep.name}."
    if entry.ensemble:
        summary += f" It combines {', '.join(members)} by {entry.ensemble.combine}."
    settings = [[key, str(value)] for key, value in entry.settings.items() if value is not None]
    facts = [study.provenance(source) for source in entry.sources()]
    cost = [
        [label, form.format(sum(each[key] for each in facts))]
        for key, label, form in (
            ("tokens", "tokens", "{:,}"),
            ("operations", "floating-point operations", "{:.2g}"),
            ("device_hours", "device-hours", "{:.2f}"),
        )
        if all(key in each for each in facts)
    ]
    packages = ", ".join(f"{name} {version}" for name, version in facts[0].get("packages", {}).items())
    sections = [
        Section("Model", [summary, Table("settings", "Settings", [["setting", "value"]], settings, 2)]),
        Section("Results", [_results(entry, study)]),
        Section("Training", [Table("cost", "Cost", [["measure", "amount"]], cost), f"Made with {packages}."]),
        Section("Limits and terms", _LIMITS),
    ]
    option, argument = (" --trust-code", ", trust_code=True") if holds_code else ("", "")
    return render_markdown(entry.run.id, sections) + _USE.format(option=option, argument=argument)


def _results(entry: Entry, study: Study) -> Table:
    overlap = "left out" if study.analysis.overlap == "exclude" else "kept in"
    notes = [f"Instances that were seen in training are {overlap}. Dev instances helped to choose the model."]
    rows = []
    for name in study.reported_sets(entry):
        outcome = study.outcome(entry, name)
        if outcome and len(outcome.counted):
            rows.append([name, f"{len(outcome.counted):,}", f"{outcome.counted.in_dev:,}", f"{outcome.value():.1f}"])
        if outcome and outcome.unanswered():
            notes.append(f"{name}: {outcome.unanswered():,} instances are unanswered.")
    return Table("f1", "F1 of this model", [["test set", "instances", "of them dev", "F1"]], rows, 1, notes)
