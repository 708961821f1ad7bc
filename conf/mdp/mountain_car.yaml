name: mountain_car
