"""From words as written to an inventory's lemmas, by WordNet's rules for English and its lists of exceptions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from harness.data.inventory import Inventory

# Each ending, and what replaces it.
_ENDINGS = {
    "noun": "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
}
_RULES = [(pos, *rule.split(":")) for pos, rules in _ENDINGS.items() for rule in rules.split()]


class Lemmatiser:
    """Finds the lemmas of an inventory that a word or phrase may be an inflected form of."""

    def __init__(self, inventory: Inventory) -> None:
        self._tags: dict[str, list[str]] = defaultdict(list)
        for lemma, pos in dict.fromkeys(zip(*(inventory.senses[n].to_pylist() for n in ("lemma", "pos")), strict=True)):
            self._tags[lemma].append(pos)
        self._irregular: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for row in inventory.concepts.irregular.to_pylist():
            self._irregular[row["form"]].append((row["lemma"], row["pos"]))

    def lemmas(self, words: Sequence[str]) -> list[tuple[str, str]]:
        """Each listed (lemma, part of speech) that these lower-case words may be a form of, the words' own first."""
        whole = "_".join(words)
        found = [(whole, pos) for pos in self._tags.get(whole, ())] + list(self._bases(whole))
        if len(words) > 1:
            # A noun inflects at its end, and a verb at its start: "took off".
            found += [("_".join([base, *words[1:]]), pos) for base, pos in self._bases(words[0]) if pos == "verb"]
        return [(lemma, pos) for lemma, pos in dict.fromkeys(found) if pos in self._tags.get(lemma, ())]

    def _bases(self, form: str) -> Iterator[tuple[str, str]]:
        """Yields each (base form, part of speech) that the exceptions or the rules give, listed or not."""
        irregular = self._irregular.get(form, [])
        yield from irregular
        for pos, ending, replacement in _RULES:
            if form.endswith(ending) and all(pos != listed for _, listed in irregular):
                yield form.removesuffix(ending) + replacement, pos
