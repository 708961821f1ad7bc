name: acrobot
