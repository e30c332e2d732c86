import pytest
from hypothesis import given
from hypothesis import strategies as st

from circulo_core.runtime.pacing import Pacer
from search_svc.words import Words
from tests.loop import run

WALES, SCOTLAND = (
    "🏴" + "".join(chr(0xE0000 + ord(letter)) for letter in f"{code}\x7f")
    for code in ("gbwls", "gbsct")
)


def words_of(text):
    return run(Words.of_texts([text], Pacer()))


@pytest.mark.parametrize(
    ("text", "query", "is_found"),
    [
        ("Café au lait", "CAFE lait", True),
        ("cafe\u0301", "café", True),
        ("Straße in Łódź, İSTANBUL, Ærø", "strasse lodz istanbul aero", True),
        ("ΟΔΌΣ", "οδος", True),
        ("ｆｕｌｌ ﬁsh", "full fish", True),
        ("كَتَبَ", "كتب", True),
        ("Brand™ soft\u00adly", "brand softly", True),
        ("#hash_tag, @some.one!", "tag some", True),
        ("party🎉time ❤️", "🎉 ❤ time", True),
        ("cafeteria", "cafe", False),
        ("red", "red fox", False),
        ("大阪駅で会う", "大阪", True),
        ("大阪駅で会う", "駅", True),
        ("阪の大", "大阪", False),
        ("大阪の阪駅", "大阪駅", False),
        ("新しいiPhoneを買った", "iphone 買った", True),
        ("ｺｰﾋｰ", "コーヒー", True),
        ("かき", "がき", False),
        ("서울에서 만나요", "서울", True),
        ("서울", "서우", False),
        ("ไปกรุงเทพกัน", "กรุงเทพ", True),
        ("किताब", "किताब", True),
        ("किताब", "कताब", False),
        ("ไม่", "ไม้", False),
        ("мой", "мои", False),
        ("ЁЛКА и\u0306од", "елка йод", True),
        ("vitamin C", "C#", False),
        ("C# and C++", "c", False),
        ("C++", "C#", False),
        ("C+", "C++", False),
        ("(C#), C++17, F♯, Ａ＋", "c# c++ f# a+ 17", True),
        ("#a#b x+y 1+1 issue#12", "a b x y 1 issue 12", True),
        ("Disney+ is 18+", "disney 18", True),
        ("Disney", "disney+", False),
        ("5 of 100", "$5", False),
        ("5 of 100", "100%", False),
        ("$5 or 4€, 100%", "$5 € 4 100% 100", True),
        ("don’t", "dont", True),
        ("dont", "don't", True),
        ("don´t wonʼt can`t", "don’t won't cant", True),
        ("l'amour, O’Brien's", "amour obrien o'brien brien", True),
        ("John's", "john", True),
        ("‘quoted’", "'quoted'", True),
        ("go🇧🇷🇺🇸", "🇧🇷 🇺🇸 go", True),
        ("🇧🇷🇺🇸", "🇷🇺", False),
        (f"🏴 {WALES}", WALES, True),
        (SCOTLAND, WALES, False),
        ("👩🏽\u200d💻", "👩\u200d💻", True),
        ("👩💻", "👩\u200d💻", False),
        ("🏳\ufe0f\u200d🌈", "🏳\u200d🌈", True),
        ("🏳\ufe0f\u200d🌈", "🏳\ufe0f", False),
        ("👍🏿 👋", "👍 👋🏻", True),
        ("top1\ufe0f\u20e3 #\ufe0f\u20e3", "#\u20e3", True),
        ("1", "1\ufe0f\u20e3", False),
        ("ℹ\ufe0fInfo ‼\ufe0f", "info ℹ ‼", True),
        ("٢٠٢٤ ۱۲ ४२ ๕", "2024 ١٢ 42 5", True),
        ("علي كتاب", "علی کتـــاب", True),
        ("مدرسة أحمد", "مدرسه احمد", True),
        ("می\u200cخواهم", "میخواهم", True),
        ("می\u200cخواهم", "می خواهم", True),
        ("میخواهم", "می\u200cخواهم", True),
        ("क्\u200dष", "क्ष", True),
        ("محمد\ufdfa", "محمد الله \ufdfa", True),
        ("ISPARTA ılık", "ısparta İLİK", True),
    ],
)
def test_matching(text, query, is_found):
    assert Words.of_query(query).are_in(words_of(text), by_prefix=False) == is_found


@given(st.text("aé 大阪のｶﾞ한국.🎉\u0301'+#") | st.text(), st.slices(30), st.booleans())
def test_the_index_proposes_whatever_matches(text, part, by_prefix):
    query, words = Words.of_query(text[part]), words_of(text)
    if query.are_in(words, by_prefix):
        assert {*query.query_terms(by_prefix)} <= words.index_terms(by_prefix)
