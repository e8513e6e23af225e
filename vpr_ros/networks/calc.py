"""CALC (Merrill and Huang, 2018): a small encoder, and the decoder that it trains with."""

from torch import Tensor, nn

SIZE = (160, 120)
WIDTH = 1064
HOG_WIDTH = 3648
LAST = 8  # the encoder's last convolution


class ResponseNorm(nn.Module):
    """Local response normalisation (5, 1e-4, 0.75). Torch's own takes most of a training step."""

    def forward(self, x: Tensor) -> Tensor:
        squares = nn.functional.pad(x.detach().square(), (0, 0, 0, 0, 2, 2))
        energy = sum(squares[:, i : i + x.shape[1]] for i in range(5))
        return x * (1 + 1e-4 / 5 * energy) ** -0.75


def encoder() -> nn.Sequential:
    """Grey images (B, 1, 120, 160) from 0 to 1 -> (B, WIDTH)."""
    return nn.Sequential(
        nn.Conv2d(1, 64, 5, stride=2, padding=4),
        nn.MaxPool2d(3, 2, ceil_mode=True),  # commutes with ReLU, and is cheaper first
        nn.ReLU(),
        ResponseNorm(),
        nn.Conv2d(64, 128, 4, padding=2),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.ReLU(),
        ResponseNorm(),
        nn.Conv2d(128, 4, 3),
        nn.ReLU(),
        nn.Flatten(),
    )


def decoder() -> nn.Module:
    """(B, WIDTH) -> the HOG of another view of the same image, (B, HOG_WIDTH)."""
    return nn.Sequential(
        nn.Linear(WIDTH, 1064),
        nn.BatchNorm1d(1064),  # the two of these make minutes of training enough
        nn.Sigmoid(),
        nn.Linear(1064, 2048),
        nn.BatchNorm1d(2048),
        nn.Sigmoid(),
        nn.Linear(2048, HOG_WIDTH),
        nn.Sigmoid(),
    )
