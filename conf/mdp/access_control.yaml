name: access_control
servers: 10
priorities: [1, 2, 4, 8]
release: 0.06
