planner:
  role: Planner
  goal: Plan {event}
  backstory: You keep every decision in your notebook.
  mcps:
    - notebook
    - "!notebook#delete_*"
