name: six_state
