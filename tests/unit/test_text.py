import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from circulo_core.domain.text import fold, tag_key


@pytest.mark.parametrize(
    "spellings",
    [
        ["café", "cafe\u0301", "CAFE", "#Café", "＃ｃａｆｅ", " cafe\u200b"],
        ["Straße", "STRASSE", "STRAẞE"],
        ["ΟΔΟΣ", "οδός", "οδοσ"],
        ["İzmir", "IZMIR", "ızmır"],
        ["don't", "don’t", "dont"],
        ["2024", "٢٠٢٤", "۲۰۲۴", "२०२४"],
        ["كتابي", "کتابی", "کتـاب\u200cی"],
        ["ガ", "ｶﾞ", "カ\u3099"],
        ["sci-fi", "sci–fi", "sci\u2011fi"],
        ["❤", "❤\ufe0f", "#❤\ufe0e"],
        ["👍", "👍🏾"],
    ],
)
def test_spellings_of_one_tag_have_one_key(spellings):
    assert len({*map(tag_key, spellings)}) == 1


def test_symbols_and_the_marks_that_make_letters_keep_tags_apart():
    tags = ["c", "c#", "c++", "c+", ".net", "net", "#", "\u0301", "\u0300", "=", "≠", "5", "5'"]
    tags += [
        "🇧🇷",
        "🇧🇪",
        "👩\u200d💻",
        "👩💻",
        "かき",
        "がき",
        "कल",
        "काल",
        "ไม่",
        "ไม้",
        "мой",
        "мои",
    ]
    tags += ["\ufdfa" * 84, "\ufdfa" * 85]
    assert len({*map(tag_key, tags)}) == len(tags)


def test_each_character_folds_like_its_other_forms_and_cases():
    for character in map(chr, range(0x20000)):
        forms = {unicodedata.normalize("NFD", character), character.upper(), character.lower()}
        if forms != {character}:
            assert {*map(fold, forms)} == {fold(character)}, ascii(character)


@given(st.text(), st.sampled_from(["NFC", "NFD"]))
def test_a_texts_unicode_form_makes_no_difference(text, form):
    assert fold(unicodedata.normalize(form, text)) == fold(text)
