"""Checks that a callable skill's id names an action and its object."""

import re
from collections.abc import Iterator

from skill_registry_server.manifest.findings import Finding
from skill_registry_server.manifest.lint.text import words
from skill_registry_server.manifest.model import Manifest

_VERBS = frozenset(
    """abort accept access advise acknowledge acquire activate adapt add adjust administer aggregate alert
    align allocate allow amend analyse analyze animate annotate announce answer append apply appraise
    approve archive arrange ask assemble assess assign assist attach audit authenticate authorize automate
    backup balance ban begin bid bind block book boost borrow break broadcast browse build buy calc
    calculate calibrate call cancel capture cast change charge chat check checkout choose claim classify
    clean cleanup clear click clone close cluster collect combine comment commit compare compile complete
    compose compress compute conduct configure confirm connect construct consult control convert
    coordinate copy correct count crawl create crop cut deactivate debug decide decline decode decrypt
    define del delete deliver deny deploy deposit derive describe design destroy detach detect determine
    develop diagnose diff disable disconnect discover dismiss dispatch display distribute divide donate
    download draft drag draw drop dump echo edit embed enable encode encrypt end enforce enhance enrich
    enroll ensure enter escalate establish estimate evaluate examine exchange exec execute exit expand
    explain explore export extend extract fetch fill filter find finish fit fix flag flush focus follow
    forecast fork format forward gather generate get give go grade grant greet group guide handle harvest
    hide highlight hire hold hover implement import improve increase index infer ingest init initiate
    insert inspect install integrate interpret invest investigate invite invoke issue join keep kill label
    launch learn leave link lint list load locate lock log login logout look lookup maintain make manage
    map mark match measure merge migrate mix model modify monitor mount move multiply mute navigate
    negotiate obtain open operate order parse patch pause pay perform pick pin ping place plan play plot
    poll post predict prepare press prevent preview print process produce promote propose protect provide
    provision publish pull purchase purge push put query quote rank rate read rebuild recall receive
    recommend reconcile record recover redact redeem reduce refresh refund register reject release reload
    remind remove rename render renew rent reopen repair replace reply report request reschedule research
    reserve reset resize resolve respond restart restore resume retrieve retry return reverse revert
    review revoke rewrite roll rollback rotate route run sample save say scale scan schedule score scrape
    screen scroll search secure select sell send serve set setup share ship show sign simulate skip solve
    sort speak split start stop store stream study submit subscribe subtract suggest sum suspend swap
    switch sync tag take tell terminate test think toggle trace track trade train transcribe transfer
    transform translate treat triage trigger trim troubleshoot try tune turn undo uninstall unlock
    unsubscribe update upgrade upload upsert use validate view visit vote wait watch withdraw write""".split()  # noqa: SIM905
)
_FILLERS = frozenset(
    """tool tools toolkit skill helper util utils handler manager service api function my new do data info
    stuff thing things all status details v1 v2 v3""".split()  # noqa: SIM905
)
# `risk_analyzer` and `risk_assessment` name their action as well as `assess_risk` does.
_ACTION_ENDING = re.compile(r"\w{3}(?:[iy][sz]e|if(?:y|ier)|[iy][sz]er|ator|ation|ysis)$")
_NOUN_ENDING = re.compile(r"(?:er|or|ing|ion|ment)$")


def _is_action(word: str) -> bool:
    root = _NOUN_ENDING.sub("", word)
    forms = {word} if root == word else {word, root, root + "e", root[:-1]}
    return not _VERBS.isdisjoint(forms) or _ACTION_ENDING.search(word) is not None


def check(manifest: Manifest) -> Iterator[Finding]:
    # Instructions are named for their topic.
    if not manifest.is_callable:
        return
    parts = [part for part in words(manifest.id) if part not in _FILLERS]
    # The verb may be anywhere: `jira_create_issue` and `invoice_lookup` both say what they do.
    if not any(map(_is_action, parts)):
        problem = "has no verb"
    elif len(parts) == 1:
        problem = "does not name both an action and what it acts on"
    else:
        return
    yield Finding(
        code="name_not_verb_object",
        severity="info",
        pointer="/id",
        message=f"`{manifest.id}` {problem}. Use a verb and its object, like `track_parcel`.",
    )
