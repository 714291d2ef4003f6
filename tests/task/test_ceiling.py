from runbell.task.ceiling import OPENCODE_WORKSPACE, Ceiling
from runbell.task.model import Task


def test_an_allow_that_could_overrule_opencodes_own_denial_needs_a_person_unless_those_are_carried_over():
    usual, asked = Task(schedule="manual"), Task(schedule="manual", opencode_permission={"bash": "allow"})
    assert Ceiling("workspace", None, usual).excess(asked) == ["`opencode_permission` allows `bash`"]
    assert Ceiling("workspace", None, usual, frozenset({OPENCODE_WORKSPACE})).excess(asked) == []
