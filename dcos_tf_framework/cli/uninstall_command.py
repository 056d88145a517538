import click

from ..client import removal
from ..client.jobs import Job
from ..spec.findings import mask_url
from . import arguments, display, lookup


@click.command("uninstall")
@click.argument("name")
@click.option("--force", is_flag=True, help="Forget the job even if its cluster cannot be cleaned.")
@arguments.another_way
def command(name: str, force: bool, namespace: str, **way: str) -> None:
    """Stop a job and free all that it holds.

    Its logs and volumes are deleted. A shared_filesystem is never touched.

    Example: dcos-tf uninstall mnist
    """
    if target := lookup.cluster_of(name, way["master"], namespace):
        from ..kubernetes.removal import remove_job

        click.echo(display.plain(remove_job(name, target, force, display.note)))
        return
    if removal.forget_if_dangling(name):
        click.echo(display.plain(f"{name} had been uninstalled from another machine."))
        return
    job = Job(name)
    job.reach_by(**way)
    local_results = sorted(job.home.folder.glob("log_dir*"))
    removal.uninstall(job.home, job.snapshot, force, display.note, job.run.target)
    for path in local_results:
        if not path.exists():
            click.echo(display.plain(f"Deleted {path}"))
    log_dir = job.run.log_dir
    kept = "" if log_dir.volume else f" Its results stay in {mask_url(log_dir.path)}"
    click.echo(display.plain(f"{job.home.name} is uninstalled.{kept}"))
