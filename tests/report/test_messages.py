from tfmend.errors import TfmendError
from tfmend.report.messages import not_pushed_back


def test_a_failed_push_is_not_blamed_on_a_lock_alone():
    said = TfmendError(*not_pushed_back(TfmendError("`terraform state push`", "it exited with 1", "Look."))).in_full
    assert said.startswith("The state was not rewound, because `terraform state push` exited with 1")
    assert "its lock" in said and "HCP Terraform also refuses a push from a version" in said
