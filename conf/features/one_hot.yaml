name: OneHot
