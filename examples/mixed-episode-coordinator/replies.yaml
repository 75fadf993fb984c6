# What each agent's model says, in order, when the run is given --replies.
replies:
  coordinator:
    - message: Why did sign-ups halve this week?
      handoff: {to: analyst}
    - Sign-ups fell 54% to 58 this week. A broken form is the likeliest cause, so check its error rate first.
  analyst:
    - message: So sudden a drop suggests a broken sign-up form. Its error rate would confirm that.
      handoff: {to: coordinator}
