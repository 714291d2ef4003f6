"""The steps of a run's way at which a process is killed. See `injected/tripwires.py`."""

BEFORE_SPAWN = "daemon enters app.runs.runner:LocalRunner.start"
BEFORE_STARTED = "supervisor enters run.folder:RunFolder.claim_start"
ENGINE_RUNNING = "supervisor leaves run.recording.logs:RunLogs.write_raw"

# Each step, and for those that only follow a crash, the step that leads to it.
STEPS = {
    "daemon leaves app.tasks.reindex:_apply": None,
    "daemon enters app.scheduler.claims:_claim": None,
    "daemon leaves store.runs:add_pending": None,
    "daemon leaves store.runs:add_skipped": None,
    "daemon leaves app.scheduler.claims:_claim": None,
    "daemon enters app.scheduler.dispatch:_take_turn": None,
    "daemon leaves run.folder:RunFolder.write_spec": None,
    "daemon leaves store.runs:start": None,
    BEFORE_SPAWN: None,
    "daemon leaves app.runs.runner:LocalRunner.start": None,
    "daemon enters run.launch:Fork.open_gate": None,
    "daemon leaves run.launch:Fork.open_gate": None,
    "supervisor enters run.supervisor:supervise": None,
    BEFORE_STARTED: None,
    "supervisor leaves run.folder:RunFolder.claim_start": None,
    "supervisor enters run.execution.process:EngineProcess.__init__": None,
    "supervisor leaves run.execution.process:EngineProcess.__init__": None,
    ENGINE_RUNNING: None,
    "supervisor enters base.processes:end_own_tree": None,
    "supervisor enters run.folder:RunFolder.write_result": None,
    "supervisor leaves run.folder:RunFolder.write_result": None,
    "daemon enters app.runs.results:_record": None,
    "daemon leaves store.runs:finish": None,
    "daemon leaves app.runs.triggers:add_run": None,
    "daemon enters app.runs.retention:prune_history": None,
    "listener leaves store.runs:add_pending": None,
    "listener leaves app.runs.triggers:add_run": None,
    "listener enters base.doorbell:ring": None,
    "daemon leaves run.folder:RunFolder.fence": BEFORE_STARTED,
    "daemon leaves store.runs:requeue": BEFORE_STARTED,
    "daemon enters run.recovery:_clean_up": ENGINE_RUNNING,
    "daemon leaves run.recovery:_clean_up": ENGINE_RUNNING,
}
