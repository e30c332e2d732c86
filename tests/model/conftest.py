import pytest

pytest.register_assert_rewrite(
    "tests.model.machine",
    "tests.model.social_machine",
    "tests.model.writing_machine",
)
