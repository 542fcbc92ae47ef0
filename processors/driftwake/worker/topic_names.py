"""The topics that a group owns. Each name, like each transactional id, begins with the group's."""

MODELS_TABLE = "models"


def get_changelog_topic(group: str) -> str:
    return f"{group}-{MODELS_TABLE}-changelog"


def get_dead_letter_topic(group: str) -> str:
    return f"{group}-dead-letters"


def get_events_topic(group: str) -> str:
    return f"{group}-events"


def get_metadata_topic(group: str) -> str:
    return f"{group}-metadata"


def get_repartition_topic(group: str) -> str:
    return f"{group}-repartition"
