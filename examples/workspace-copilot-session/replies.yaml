# What the model says, in order, when the run is given --replies.
replies:
  chat_agent:
    - I can help you plan your work and write it up. What are you working on?
    - Start with the goal in one sentence, then list what has to be true for it to be met.
    - That was my last scripted reply. Set OPENAI_API_KEY or ANTHROPIC_API_KEY and leave out --replies to talk to a model.
