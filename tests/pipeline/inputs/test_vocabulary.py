import pytest

from patchkin import InputError
from patchkin.graphstore.workspace.settings import Settings
from patchkin.pipeline.inputs.tags.advice import worries
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary, with_rules
from patchkin.pipeline.masks.pictures import colours


def test_spellings_merge_and_background_is_no_label():
    assert Vocabulary({}, Settings()).extend(["Dog", "dog", "dog", "traffic light", "Background"]) == {
        1: "dog",
        2: "traffic light",
    }


def test_values_skip_255_and_stop_at_the_limit():
    vocabulary = Vocabulary({}, Settings())
    vocabulary.extend(f"{number:04}" for number in range(4096))
    names = vocabulary.classes
    assert names[254:257] == ["0253", "void", "0254"]
    assert len({tuple(colour) for colour in colours()}) == len(names) == 4098
    with pytest.raises(InputError, match="limit is 4,096"):
        vocabulary.extend(["one more"])


def test_rules_chain_can_be_lifted_and_cannot_loop():
    settings = with_rules(Settings(), ["Blurry"], {"Puppy": "dog", "dog": "animal"})
    assert [Vocabulary({}, settings).spelling(tag) for tag in ("puppy", "blurry")] == ["animal", None]
    with pytest.raises(InputError, match="already merged"):
        with_rules(settings, [], {"animal": "puppy"})
    settings = with_rules(settings, [], {"dog": "dog", "blurry": "blurry"})
    assert [Vocabulary({}, settings).spelling(tag) for tag in ("puppy", "blurry")] == ["dog", "blurry"]


def test_advice_names_each_hard_label_and_no_other():
    names = {1: "sky", 2: "face", 3: "body", 4: "kite", 5: "tree"}
    labels = {str(n): {1} | ({2, 3} if n < 8 else {5}) | ({4} if n == 0 else set()) for n in range(20)}
    rare, everywhere, together = worries(labels, names)
    assert "rare to learn well: 'kite' (1)." in rare
    assert "'sky' is on 20 of 20" in everywhere
    assert "apart: 'body' + 'face'." in together
