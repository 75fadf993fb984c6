name: "H6: the limit's message shows the cycle"
graph:
  settings: {episode: {max_agent_turns: 4}}
  steps:
    - {id: intro, type: lua, script: "return {handoff = {to = 'a'}}"}
    - {id: a, type: lua, no_auto_start: true, script: "return {handoff = {to = 'b'}}"}
    - {id: b, type: lua, no_auto_start: true, script: "return {handoff = {to = 'a'}}"}
expect:
  error:
    code: EPISODE_TURN_LIMIT
    message: "step b: more than 4 handoffs since the last grant: a -> b -> a. Give the steps a way to finish, or raise settings.episode.max_handoffs"
