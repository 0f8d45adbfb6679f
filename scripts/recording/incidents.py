"""The story of each incident. Release 1 goes well; release 2, from terraform.tfvars, does not."""

import shlex

from recording.aws import Refusal, start_aws
from recording.recorder import Recorder, RecordingError
from tests.e2e.faults.http_backend import HttpBackend


def _refused_by_aws(recorder: Recorder, refusal: Refusal, says: str, interrupt_after: float | None = None) -> None:
    aws = start_aws(recorder)
    recorder.first_release()
    recorder.plan()
    aws.refusal = refusal
    recorder.apply(says=says, interrupt_after=interrupt_after)
    aws.refusal = None


def aws_throttled_deployment(recorder: Recorder) -> None:
    recorder.style = []
    refusal = Refusal("POST", "/deployments", 429, "TooManyRequestsException", "Too Many Requests")
    _refused_by_aws(recorder, refusal, says=refusal.code)
    recorder.aftermath()  # "No changes": the bug that tfmend is for


def aws_hung_listener_rule(recorder: Recorder) -> None:
    refusal = Refusal("POST", "Action=CreateRule", 500, "InternalFailure", "An internal error occurred", xml=True)
    # The engine's start-up comes out of this time, before the 40 s of retries.
    _refused_by_aws(recorder, refusal, says="00m40s elapsed", interrupt_after=55)
    recorder.aftermath("aws_lb_listener_rule.checkout[0]")


def aws_waf_propagation(recorder: Recorder) -> None:
    message = "AWS WAF couldn't retrieve the resource that you requested. Retry your request."
    refusal = Refusal("POST", ".AssociateWebACL", 400, "WAFUnavailableEntityException", message)
    _refused_by_aws(recorder, refusal, says=refusal.code)
    recorder.aftermath("module.firewall.aws_wafv2_web_acl_association.stage[0]")


def aws_same_id(recorder: Recorder) -> None:
    refusal = Refusal("POST", ".CreateKey", 400, "ThrottlingException", "Rate exceeded")
    _refused_by_aws(recorder, refusal, says="aws_cloudwatch_log_group.audit: Creation complete")
    recorder.aftermath()


def aws_denied_rotation(recorder: Recorder) -> None:
    refusal = Refusal("POST", ".PutParameter", 400, "AccessDeniedException", "not authorized: ssm:PutParameter")
    _refused_by_aws(recorder, refusal, says=refusal.code)
    recorder.aftermath()


def stranded_workers(recorder: Recorder) -> None:
    recorder.engine = "tofu"
    recorder.first_release(workspace="staging")
    recorder.plan()
    (recorder.work / "outage").touch()
    recorder.apply(says="local-exec provisioner error")
    recorder.aftermath("terraform_data.migration")


def targeted_apply(recorder: Recorder) -> None:
    recorder.style = ["-json"]
    recorder.first_release()
    recorder.plan("-target=module.cell[1].terraform_data.settings")
    recorder.apply(says="Apply complete!", code=0)
    untouched = ('settings["api"]', 'settings["web"]', 'service["api"]', 'service["web"]', "smoke_test")
    recorder.aftermath(*(f"module.cell[0].terraform_data.{name}" for name in untouched))


def heals_itself(recorder: Recorder) -> None:
    recorder.first_release()
    recorder.plan()
    (recorder.work / "outage").touch()
    recorder.apply(says="local-exec provisioner error")
    recorder.aftermath("terraform_data.certificate", "terraform_data.proxy")


def lost_actions(recorder: Recorder) -> None:
    recorder.first_release()
    recorder.plan()
    (recorder.work / "outage").touch()
    recorder.apply(says="Error when invoking action")
    recorder.aftermath()


def _planned_on_http_backend(recorder: Recorder) -> HttpBackend:
    backend = recorder.cleanup.enter_context(HttpBackend())
    recorder.env |= backend.env
    recorder.first_release()
    recorder.plan()
    return backend


def state_not_saved(recorder: Recorder) -> None:
    backend = _planned_on_http_backend(recorder)
    backend.refuse_writes = True
    recorder.apply(says="Failed to persist state to backend")
    recorder.keep("errored.tfstate")
    recorder.aftermath("terraform_data.schema", "terraform_data.indexer", state=backend.state)


def state_locked(recorder: Recorder) -> None:
    backend = _planned_on_http_backend(recorder)
    backend.hold_lock()
    recorder.apply(says="Lock Info")
    backend.lock = None
    recorder.aftermath("terraform_data.schema", "terraform_data.indexer", state=backend.state)


def old_loss(recorder: Recorder) -> None:
    backend = recorder.cleanup.enter_context(HttpBackend())
    recorder.env |= backend.env
    recorder.first_release()
    recorder.run("apply", "-auto-approve", "-var=release=2")
    (recorder.work / "outage").touch()
    recorder.run("apply", "-auto-approve", "-var=release=3", code=1)
    (recorder.work / "outage").unlink()
    recorder.run("apply", "-auto-approve", "-var=release=3")
    recorder.run("plan", "-detailed-exitcode")
    recorder.files |= {f"history/{number}.tfstate": data for number, data in enumerate(backend.versions, 1)}


def plugin_start(recorder: Recorder) -> None:
    start_aws(recorder)
    real = max(recorder.tools.plugins.glob("*/hashicorp/aws/*/*/terraform-provider-aws*"), default=None)
    if not real:
        raise RecordingError("--plugins holds no unpacked AWS provider")
    # The plan pins the provider's checksum, so one file must both work and stall.
    mirror = recorder.scratch / "mirror"
    wrapper = mirror / real.relative_to(recorder.tools.plugins)
    wrapper.parent.mkdir(parents=True)
    wrapper.write_text(f'#!/bin/sh\n[ -z "$STALL" ] || exec sleep 90\nexec {shlex.quote(str(real))}\n')
    wrapper.chmod(0o755)
    recorder.install_from(mirror)
    recorder.first_release()
    recorder.plan()
    recorder.env["STALL"] = "1"
    recorder.apply(says="timeout while waiting")
    del recorder.env["STALL"]
    recorder.aftermath("aws_ssm_parameter.release", "terraform_data.restart")


INCIDENTS = {
    story.__name__.replace("_", "-"): story
    for story in (
        aws_throttled_deployment,
        aws_hung_listener_rule,
        aws_waf_propagation,
        aws_same_id,
        aws_denied_rotation,
        stranded_workers,
        targeted_apply,
        heals_itself,
        lost_actions,
        state_not_saved,
        state_locked,
        old_loss,
        plugin_start,
    )
}
