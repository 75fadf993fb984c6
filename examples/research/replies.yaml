# What each agent's model says, in order, when the run is given --replies.
replies:
  benefits:
    - A failed job resumes where it stopped, and every run leaves a history.
  risks:
    - It will be far more expensive.
    - It adds a server and a database to run, which a team of five must patch and back up.
  reviewer:
    - message: Say what the cost consists of.
      handoff: {to: risks}
    - Move the jobs that are costly to repeat, and leave the rest on cron.
