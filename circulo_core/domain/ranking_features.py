"""The rows of the matrix that a ranker scores. `docs/ranking.md` defines each."""

# Each of these is a field of `Candidates`. The others are in its map `features`.
FIELD_FEATURES = (
    "age_hours",
    "reaction_counts",
    "comment_counts",
    "content_preferences",
    "author_affinities",
)
FEATURES = (
    *FIELD_FEATURES,
    "tag_preferences",
    "recency",
    "log_age",
    "log_idle",
    "log_people",
    "standout",
    "log_acts_since",
    "negative_reactions",
)
# The rows that a linear model may weigh. The others are the formula's, so the order matters.
MODEL_ROWS = slice(FEATURES.index("author_affinities"), FEATURES.index("negative_reactions"))
MODEL_FEATURES = FEATURES[MODEL_ROWS]
