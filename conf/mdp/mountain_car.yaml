name: mountain_car
time_limit: 200  # null for none
