import webbrowser

import click

from ..api.finding import cluster_of
from ..client.stored import StoredJob
from ..spec.errors import BadInput, Problem
from . import arguments, display


@click.command("page")
@arguments.job_name
@click.option("--open", "opens", is_flag=True, help="Open it in a browser too.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="PORT",
    help="On Kubernetes, the port on this machine.  [default: any]",
)
@arguments.on_kubernetes
def command(name: str, opens: bool, port: int, master: str, namespace: str) -> None:
    """Print the link to a job's status page, with its token.

    For a job on Kubernetes, serve the page on this machine until Ctrl-C.

    Example: dcos-tf page mnist --open
    """
    target = cluster_of(name, master, namespace)
    if target is None:
        if master or port:
            raise BadInput("here --master and --port are only for a job on Kubernetes")
        _offer(*_address_of(StoredJob(name)), opens)
        return
    from ..kubernetes.forwarder import Forwarder
    from ..kubernetes.job import ClusterJob, connect

    job = ClusterJob(connect(target)[0], name, display.note)
    forwarder = Forwarder(job.proxy, display.note)
    with forwarder.listening(port) as url:
        _offer(url, forwarder.token, opens)
        display.note("Serving the page until Ctrl-C, which leaves the job as it is")
        forwarder.attend()


def _address_of(job: StoredJob) -> tuple[str, str]:
    home = job.home
    if not (home.is_locked() and home.url_file.exists() and home.token_file.exists()):
        raise Problem(
            f"{home.name} has no scheduler now, and so no page; "
            "`dcos-tf status` and `dcos-tf logs` need none"
        )
    return home.url_file.read_text().strip(), home.token_file.read_text().strip()


def _offer(url: str, token: str, opens: bool) -> None:
    link = f"{url}/#token={token}"
    click.echo(link)
    if opens and not webbrowser.open(link):
        display.note("no browser was found: open the link in one")
