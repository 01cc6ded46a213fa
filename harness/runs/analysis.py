"""The blocks of a grid that say what to compute from finished runs."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from harness.core.errors import unknown
from harness.core.yaml_models import StrictModel
from harness.runs.filters import Filter, Value, as_list, keys_of, value_text

POOLED = "pooled"  # stands for all of a run's test sets together: each instance once, and no dev instance

Names = Annotated[list[str], BeforeValidator(as_list)]
LowerCaseNames = Annotated[Names, AfterValidator(lambda names: [name.lower() for name in names])]
Rule = Literal["logit-sum", "probability-mean", "majority-vote", "rank-vote"]
Subset = Literal["noun", "verb", "adj", "adv", "first_sense", "other_sense", "unseen_sense", "unseen_word"]
Measure = Literal["f1", "precision", "recall", "macro_f1", Subset]
SUBSETS: tuple[Subset, ...] = get_args(Subset)

# The usual table of papers on English all-words WSD.
_ALL_WORDS: dict[str, Any] = {
    "title": "F1 on the all-words test sets, and by part of speech on their concatenation",
    "test": ["semeval2007", "senseval2", "senseval3", "semeval2013", "semeval2015", "all"],
    "measures": ["noun", "verb", "adj", "adv", "f1"],
    "measures_on": ["all"],
    "columns": ["dataset", "measure"],
    "labels": {
        "semeval2007": "SE07",
        "senseval2": "SE2",
        "senseval3": "SE3",
        "semeval2013": "SE13",
        "semeval2015": "SE15",
        "all": "ALL",
        "noun": "Noun",
        "verb": "Verb",
        "adj": "Adj",
        "adv": "Adv",
        "method": "System",
    },
    "hide": ["runs", "n", "deviation"],
    "intervals": False,
}


def _usable_as_file(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,59}", name):
        raise ValueError("use up to 60 letters, digits and `_.+-`, since it also names a file")
    return name


def _text_keys(labels: Any) -> Any:
    if not isinstance(labels, dict):
        return labels
    return {value_text(key): str(label) for key, label in labels.items()}


def _blocks(value: Any) -> Any:
    return [] if value is None else as_list(value)


FileName = Annotated[
    str, BeforeValidator(lambda name: "" if name is None else str(name)), AfterValidator(_usable_as_file)
]
Labels = Annotated[dict[str, str], BeforeValidator(_text_keys)]
ComparedWith = Annotated[
    Annotated[Filter, Tag("filter")] | Annotated[Literal["members", "best-member"], Tag("word")],
    Discriminator(lambda value: "word" if isinstance(value, str) else "filter"),
]


class AnalysisBlock(StrictModel):
    """The base class of the blocks. An unknown key is reported with the nearest valid one."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, content: Any) -> Any:
        if isinstance(content, dict) and (strays := [key for key in content if key not in cls.model_fields]):
            raise ValueError(str(unknown("key", strays[0], cls.model_fields)).removesuffix("."))
        return content


class Ensemble(AnalysisBlock):
    """An item of `ensembles`: the runs that `members` matches, combined for each value of the `per` settings."""

    name: FileName
    members: Filter
    per: Names = Field(default_factory=list)
    combine: Rule = "logit-sum"


class Select(AnalysisBlock):
    """The `select` block: chooses the values of the `over` settings that have the best dev F1."""

    over: Annotated[Names, Field(min_length=1)]
    per: Names | None = None  # null: every other setting, so that only seeds are averaged


class Comparison(AnalysisBlock):
    """An item of `comparisons`: a paired significance test of the systems `a` against the systems `b`."""

    question: str
    a: Filter
    b: ComparedWith
    per: Names | None = None  # null: every setting that neither filter names
    test: Annotated[Names, Field(min_length=1)] = Field(default_factory=lambda: [POOLED])


class LatexOptions(AnalysisBlock):
    """What applies only to a table's LaTeX file. `caption` and `labels` are LaTeX, and are written unescaped."""

    caption: str | None = None
    labels: Labels = Field(default_factory=dict)
    environment: Literal["table", "table*"] | None = None  # null: `table` if the table fits one column
    width_cm: Annotated[float, Field(ge=5, le=50)] | None = None  # null: that of an ACL column or page


class Layout(AnalysisBlock):
    """A table. Its axes are settings, `dataset` and `measure`; one that varies and has no place joins the rows."""

    name: FileName
    title: str | None = None
    preset: Literal["all-words"] | None = None
    where: Filter | None = None
    test: Names | None = None
    measures: Annotated[list[Measure], BeforeValidator(as_list), Field(min_length=1)] = ["f1"]  # noqa: RUF012
    measures_on: Names | None = None  # the test sets that show `measures`, while the others show F1; null: all
    rows: Names = Field(default_factory=list)
    columns: Names = Field(default_factory=lambda: ["dataset"])
    order: dict[str, Annotated[list[Value], BeforeValidator(as_list)]] = Field(default_factory=dict)
    rank: bool | None = None  # null: unless the layout arranges the rows itself
    labels: Labels = Field(default_factory=dict)
    hide: Annotated[list[Literal["runs", "n", "deviation", "notes"]], BeforeValidator(_blocks)] = Field(
        default_factory=list
    )
    baseline: Filter | None = None
    intervals: bool = True
    figure: bool = False
    latex: LatexOptions = Field(default_factory=LatexOptions)

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, content: Any) -> Any:
        """Fill in the keys that the preset sets and the table does not. Labels are merged."""
        if not isinstance(content, dict) or content.get("preset") != "all-words":
            return content
        labels = content.get("labels", {})
        merged = _ALL_WORDS["labels"] | labels if isinstance(labels, dict) else labels
        return _ALL_WORDS | content | {"labels": merged}

    def is_ranked(self) -> bool:
        """Whether rows stand best first. By default they do if each row is one system and no order is given."""
        if self.rank is not None:
            return self.rank
        return set(self.rows) <= {"method"} and {*self.columns, *self.order} <= {"dataset", "measure"}


class EstimatedCost(AnalysisBlock):
    """The FLOPs that a published system's training is estimated to have taken."""

    operations: Annotated[float, Field(gt=0, allow_inf_nan=False)]  # of training
    basis: str  # the facts that it is derived from


class PublishedResult(AnalysisBlock):
    """One system's published F1 on each test set."""

    settings: dict[str, Value]
    f1: dict[str, float]
    caveat: str | None = None
    # The figure of cost and the finding take only a result whose `n` shows that its instances are ours.
    name: str | None = None
    n: dict[str, int] = Field(default_factory=dict)
    cost: EstimatedCost | None = None


class Publication(StrictModel):
    """Figures that others printed, and the table in which ours stand beside them."""

    name: str
    source: str
    conditions: str
    table: Layout
    results: list[PublishedResult]
    recipe: dict[str, Value] = Field(default_factory=dict)
    counts: dict[str, dict[str, int]] = Field(default_factory=dict)


class Analysis(StrictModel):
    """All the analysis blocks of a grid. They are saved with the sweep, and affect no run's id."""

    overlap: Literal["exclude", "keep"] = "exclude"
    select: Select | None = None
    ensembles: Annotated[list[Ensemble], BeforeValidator(_blocks)] = Field(default_factory=list)
    comparisons: Annotated[list[Comparison], BeforeValidator(_blocks)] = Field(default_factory=list)
    tables: Annotated[list[Layout], BeforeValidator(_blocks)] = Field(default_factory=list)
    curves: LowerCaseNames = Field(default_factory=list)  # the words whose accuracy is drawn by round
    published: list[Publication] = Field(default_factory=list)

    def free_settings(self, clauses: Filter) -> set[str]:
        """The settings in which two compared systems may differ: those that the filters name or `select` chose."""
        return keys_of(clauses) | set(self.select.over if self.select else ())
