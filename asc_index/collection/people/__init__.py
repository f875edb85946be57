"""Who is in the photos: grouping faces, naming them, and carrying names in and out."""

from asc_index.collection.people.cluster.groups import join_new_faces
from asc_index.collection.people.people import People
from asc_index.collection.people.results import (
    Edit,
    Exported,
    Grouping,
    History,
    Imported,
    Member,
    MemberList,
    Membership,
    Merged,
    Person,
    PersonList,
    Question,
    Rejected,
    RejectedList,
)

__all__ = [
    "Edit",
    "Exported",
    "Grouping",
    "History",
    "Imported",
    "Member",
    "MemberList",
    "Membership",
    "Merged",
    "People",
    "Person",
    "PersonList",
    "Question",
    "Rejected",
    "RejectedList",
    "join_new_faces",
]
