"""Counting the instances of corpora, for `wsd data stats`."""

from harness.data.catalog import expand_groups, load
from harness.data.coverage import coverage_notes
from launchers.terminal import messages

_DEFAULT_CORPORA = ("semcor", "senseval2", "senseval3", "semeval2007", "semeval2013", "semeval2015", "all")


def count_instances(names: list[str] | None) -> dict[str, dict[str, int]]:
    """Each corpus's number of instances, in all and by part of speech. It warns of senses that an inventory lacks."""
    counts = {}
    for source in dict.fromkeys(expand_groups(names or _DEFAULT_CORPORA)):
        data = load(source)
        # Two files may have one name, and then the later goes by its path.
        counts[source if data.corpus.name in counts else data.corpus.name] = data.corpus.counts()
        for note in coverage_notes(data.with_senses_of(data)):
            messages.print(note)
    return counts
