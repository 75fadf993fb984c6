# What the model says and the tool returns when the run is given --replies. No email is sent.
replies:
  draft:
    - subject: Your order A-1001 is running late
      body: We are sorry, but your order will ship two days later than planned. You need do nothing.
tools:
  mail.send_email:
    - {sent: true, message_id: scripted-1}
