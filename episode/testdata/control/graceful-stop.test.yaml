name: "F4: a graceful stop lets a running step finish, and starts nothing new"
graph:
  steps:
    - {id: slow, type: agent, no_auto_start: true}
    - {id: ask, type: human}
    - {id: after, type: lua, depends_on: [slow], script: "return {}"}
replies: {slow: [{$after_ms: 1000, $reply: Finished.}]}
then: [[{entry_grant: {trigger_steps: {slow: {}}}}, {control: {command: stop, mode: graceful}}]]
expect:
  status: stopped
  steps: {slow: {status: completed}, ask: {status: cancelled}, after: {status: skipped, skip_reason: blocked}}
