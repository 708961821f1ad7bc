# Expected SARSA
name: expected_sarsa
