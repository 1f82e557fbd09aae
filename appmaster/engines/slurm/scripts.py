"""The shell scripts that keep a master or an agent running. Slurm stores them, so they hold no secret."""

import sys
from shlex import join, quote

from appmaster.engines import programs
from appmaster.engines.slurm.layout import AGENT_LOG, EXIT_STATUS, JOB_LOG, Layout
from appmaster.engines.slurm.section import NAME

NO_PYTHON = "cannot run appmaster's Python"
KEEPS_DYING = "the master keeps dying"
_SRUN = (
    "srun --ntasks-per-node=1 --export=ALL --cpu-bind=none --mpi=none --no-kill --kill-on-bad-exit=0 --wait=0"
)


def master(layout: Layout, token: str, attempts: int) -> str:
    """The job that starts last is the master's. It restarts a master that dies, `attempts` times.

    Slurm sends TERM to the master before the script, so after status 143 the script waits for its own.
    """
    return f"""#!/bin/sh
cd {quote(str(layout.folder))} && [ -e {layout.permit_file.name} ] || exit
{_check_python()}
trap 'rm -f {layout.heartbeat.name}' EXIT
trap exit TERM
echo {token} > jobs/{token}/claim && mv jobs/{token}/claim {layout.current_master.name}
deaths=0
while [ -e {layout.permit_file.name} ] && [ "$(cat {layout.current_master.name})" = {token} ]; do
    if [ $deaths -ge {attempts} ]; then
        mv {layout.permit_file.name} ended.lost && echo "{KEEPS_DYING}" > ended.lost
        exec scancel --user="$(id -u)" --name={quote(layout.id)}
    fi
    [ $deaths -lt 2 ] || sleep $((deaths < 10 ? deaths - 1 : 9))
    touch {layout.heartbeat.name}
    began=$(date +%s)
    {join(programs.command("master", NAME, str(layout.folder), token))} 2>> jobs/{token}/{JOB_LOG} && exit
    [ $? != 143 ] || sleep 1
    [ $(($(date +%s) - began)) -lt 60 ] && deaths=$((deaths + 1)) || deaths=1
done
"""


def pilot(layout: Layout, token: str, nodes: int) -> str:
    """One node needs no step, which spares the controller."""
    if nodes == 1:
        return f"#!/bin/sh\n{_agent(layout, token, tries=1)}"
    # `srun` would end its tasks at once if the script ended at Slurm's TERM.
    return (
        f"#!/bin/sh\ntrap : TERM\n{_SRUN} ${{SLURM_CPUS_PER_TASK:+--cpus-per-task=$SLURM_CPUS_PER_TASK}} "
        f"sh -c {quote(_agent(layout, token, tries=1))}\n"
    )


def step(layout: Layout, token: str, job: str, nodes: int) -> str:
    """Agents on all nodes of the user's own job. They overlap, so the user's steps can still run."""
    flags = join([f"--jobid={job}", f"--job-name={layout.id}", f"--nodes={nodes}", f"--ntasks={nodes}"])
    return (
        f"#!/bin/sh\ntrap : TERM\n{_SRUN} --overlap --whole {flags} "
        f"sh -c {quote(_agent(layout, token, tries=20))}\necho $? > {EXIT_STATUS}\n"
    )


def _agent(layout: Layout, token: str, tries: int) -> str:
    """An agent ends with 0 if it is told to quit, and with 143 at Slurm's TERM."""
    folder = str(layout.folder)
    end_strays = join([sys.executable, "-P", "-m", f"{__package__}.strays", layout.id])
    return f"""{_check_python()}
trap 'ending=1' TERM
try=0
while [ $((try += 1)) -le {tries} ] && [ -e {quote(str(layout.permit_file))} ]; do
    agent={token}.$SLURMD_NODENAME.$try
    mkdir {quote(str(layout.agents))}/"$agent" && cd {quote(str(layout.agents))}/"$agent" || exit
    {join(programs.command("agent", NAME, folder))} "$agent" < /dev/null >> {AGENT_LOG} 2>&1
    status=$?
    [ $status -le 128 -o $status = 143 ] || {end_strays} "$agent"
    echo $status > {EXIT_STATUS}
    [ -z "$ending" -a $status != 0 -a $status != 143 ] || exit 0
done
"""


def _check_python() -> str:
    python = quote(sys.executable)
    return f'[ -x {python} ] || {{ echo "$(uname -n) {NO_PYTHON}," {python} >&2; exit 127; }}'
