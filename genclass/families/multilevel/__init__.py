"""LDA for rows that come in groups: x = μ_k + Γz + b_g + c_gk + e."""
