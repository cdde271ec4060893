decide:
  description: Decide three things about {event}, and write a note for each.
  expected_output: The word "done".
  agent: planner

invite:
  description: Read your notes and write the invitation.
  expected_output: A short invitation.
  agent: planner
