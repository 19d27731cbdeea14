"""The health of what skills depend on, and webhooks."""

from typing import Annotated

import typer

from skill_registry import terminal
from skill_registry.connection import route
from skill_registry.inputs import given

WebhookId = Annotated[str, typer.Argument(metavar="ID")]

commands = typer.Typer(rich_help_panel="Ops")
health = terminal.add_group(commands, "health", "How skills, and the services behind them, are doing.")
webhooks = terminal.add_group(commands, "webhooks", "Have events sent to a URL, signed.")


@health.command()
def services() -> None:
    """Show health by the services that live skills depend on."""
    terminal.table(
        terminal.connect().get(route("health", "services"))["items"],
        *("name", "status"),
        skills=lambda service: len(service["skills"]),
        failing="failing",
        empty="No live skill names a service.",
    )


@health.command()
def probes() -> None:
    """Show the last probe of each version that has one, failing ones first."""
    rows = terminal.connect().get(route("health", "probes"))["items"]
    terminal.table(
        rows, "id", "version", "healthy", "failures", "checked_at", "detail", empty="No probes yet."
    )


@webhooks.command("add")
def add_webhook(
    address: Annotated[str, typer.Argument(metavar="URL")],
    team: Annotated[str | None, typer.Option(help="Only this team's events. Ops may leave it out.")] = None,
    events: Annotated[
        list[str] | None,
        typer.Option("--event", help="Such as review.requested, or breaker. Repeatable. By default, all."),
    ] = None,
) -> None:
    """Subscribe, and print the secret that signs the deliveries."""
    webhook = terminal.connect().post(route("webhooks"), given(url=address, team=team, events=events))
    terminal.warn(f"The secret of the webhook {webhook['id']} is shown only this once.")
    terminal.result(webhook, webhook["secret"])


@webhooks.command("list")
def list_webhooks() -> None:
    """List the webhooks, and how their deliveries are going."""
    rows = terminal.connect().get(route("webhooks"))["items"]
    counts = ("pending", "failed", "given_up")
    terminal.table(
        rows, "id", "team", "url", "events", *counts, "disabled_reason", "last_error", empty="No webhooks."
    )


@webhooks.command("deliveries")
def list_deliveries(
    webhook_id: WebhookId,
    failed: Annotated[
        bool, typer.Option("--failed", help="Only those that have used up their retries.")
    ] = False,
) -> None:
    """List the events that a webhook has not accepted yet."""
    path = route("webhooks", webhook_id, "deliveries")
    terminal.table(
        terminal.connect().pages(path, status="failed" if failed else None),
        revision="event.revision",
        type="event.type",
        **{name: name for name in ("status", "attempts", "due_at", "last_error")},
        empty="No such deliveries." if failed else "Nothing is waiting.",
    )


@webhooks.command("resend")
def resend_deliveries(
    webhook_id: WebhookId,
    revisions: Annotated[
        list[int] | None, typer.Argument(help="The events' revisions. By default, all that are undelivered.")
    ] = None,
) -> None:
    """Send undelivered events again now."""
    path = route("webhooks", webhook_id, "resend")
    response = terminal.connect().post(path, given(revisions=revisions or None))
    terminal.result(response, f"Events queued: {response['queued']}.")


@webhooks.command("enable")
def enable_webhook(webhook_id: WebhookId) -> None:
    """Resume a disabled webhook. It also gets the events that it missed."""
    webhook = terminal.connect().post(route("webhooks", webhook_id, "enable"))
    terminal.result(webhook, f"Enabled {webhook_id}.")


@webhooks.command("remove")
def remove_webhook(webhook_id: WebhookId) -> None:
    """Unsubscribe."""
    terminal.result(terminal.connect().delete(route("webhooks", webhook_id)), f"Removed {webhook_id}.")
