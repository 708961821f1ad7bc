name: cart_pole
