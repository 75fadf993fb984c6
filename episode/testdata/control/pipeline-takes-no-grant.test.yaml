name: "M2: a connected run refuses a grant"
graph: {steps: [{id: ask, type: human}]}
then: [{entry_grant: {trigger_steps: {ask: {}}}}]
expect: {mode: connected, waiting: awaiting_human, refused: [{code: not_an_episode}]}
