#!/bin/bash
# Submit with: sbatch job.sh
# Set launcher and workers in study.toml first, so that the runs fill the allocation.
#SBATCH --job-name=fewruns
#SBATCH --nodes=2
#SBATCH --time=24:00:00

round=${1:-1}
most_rounds=20 # so that a study which makes no headway cannot use up your account

# The shell must outlive a TERM, as on pre-emption, and wait while the runs write their checkpoints.
fewruns run study.toml --walltime "${WALLTIME:-23h50m}" &
driver=$!
trap 'kill -TERM "$driver"; told=1' TERM
wait "$driver"
status=$?
while [ -n "${told:-}" ] && [ "$status" -gt 128 ]; do
    told=
    wait "$driver"
    status=$?
done

# Status 3 means unfinished: the next job goes on where this one ended.
if [ "$status" -eq 3 ] && [ "$round" -lt "$most_rounds" ]; then
    exec sbatch job.sh $((round + 1))
fi
exit "$status"
