# What each agent's model says, in order, when the run is given --replies.
replies:
  router:
    - message: This is about a charge.
      handoff: {to: billing, payload: {summary: The customer was charged twice.}}
  billing:
    - Sorry about the double charge. We will check both payments and refund the duplicate to your card.
