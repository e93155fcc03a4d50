model: vllm:stored-model
webhook:
  token: token-of-the-test
  operator: true
enabled_channels:
  - webhook
  - '!schedule'
schedule:
  timezone: Europe/Paris
max_steps: 7
