"""What tells whether the usage log has changed since a release was drawn."""

from whenwhere.base.fingerprints import digest
from whenwhere.resources.engine.step import Step


def log_fingerprint(step: Step) -> str:
    """Returns a digest of the usage log that, unlike a table's, outlasts new code and shards."""
    log, state = step.files("usage"), step.plan.project.state
    hashes = digest(sorted({file.content_sha256 for file in log.files}))
    if state and hashes in state.release_inputs and not log.ids_digest:
        return state.release_inputs[hashes]
    files = {digest([f.content_sha256, f.settings, f.contents.rows_valid]) for f in log.originals}
    return digest([sorted(files), log.dates, log.h3_resolution, *filter(None, [log.ids_digest])])
