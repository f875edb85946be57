"""Who is in the photos: grouping faces, naming them, and carrying names in and out."""

from asc_index.collection.people.cluster.groups import join_new_faces
from asc_index.collection.people.people import People
from asc_index.collection.people.results import (
    Exported,
    Grouping,
    Imported,
    Member,
    MemberList,
    Membership,
    Person,
    PersonList,
)

__all__ = [
    "Exported",
    "Grouping",
    "Imported",
    "Member",
    "MemberList",
    "Membership",
    "People",
    "Person",
    "PersonList",
    "join_new_faces",
]
