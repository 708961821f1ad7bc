name: wainwright
gamma: ${gamma}
reward_noise: 0
