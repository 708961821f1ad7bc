name: Fourier
order: 3
