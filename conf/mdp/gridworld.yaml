name: gridworld
layout:
  - "............"
  - "............"
  - "............"
  - "SCCCCCCCCCCG"
slip: 0
step_reward: -1
cliff_reward: -100
