
run=${runs[SLURM_ARRAY_TASK_ID]}
"${resume[@]}" "$run" >>"$run/output.log" 2>&1 &
pid=$!

# Slurm sends USR1 as the time limit nears. After TERM, it requeues a job that it pre-empted, and not one that was cancelled.
trap 'is_late=1; kill -TERM "$pid"' USR1
trap 'kill -TERM "$pid"' TERM

# A signal cuts a wait short.
while kill -0 "$pid" 2>/dev/null; do wait "$pid"; done
wait "$pid"
status=$?
if [[ -n ${is_late-} ]] && ((status == 128 + 15)); then
    # One task has the whole array's id as its SLURM_JOB_ID.
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}"
fi
exit "$status"
