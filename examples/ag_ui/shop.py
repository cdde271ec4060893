ORDERS = {1001: "shipped on Monday", 1002: "waiting for payment"}


def order_status(order_id: int) -> str:
    """Tell where an order stands."""
    return f"Order {order_id}: {ORDERS.get(order_id, 'no such order')}"
