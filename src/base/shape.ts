// What a stored value must look like before any code relies on its type. Fields that a shape does not name pass.
import { isObject } from "../contract/values.ts";

export type Shape = (value: unknown) => boolean;
export type ShapeOf<T> = (value: unknown) => value is T;

export const anything: Shape = () => true;
export const text: Shape = (value) => typeof value === "string";
export const number: Shape = (value) => typeof value === "number";
export const boolean: Shape = (value) => typeof value === "boolean";

export function optional(shape: Shape): Shape {
  return (value) => value === undefined || shape(value);
}

export function listOf(shape: Shape): Shape {
  return (value) => Array.isArray(value) && value.every(shape);
}

/** An object with any keys. */
export function recordOf(shape: Shape): Shape {
  return (value) => isObject(value) && Object.values(value).every(shape);
}

export const texts = listOf(text);

export function among<T>(...allowed: T[]): Shape {
  return (value) => allowed.includes(value as T);
}

export function anyOf<T>(...shapes: Shape[]): ShapeOf<T> {
  return (value): value is T => shapes.some((shape) => shape(value));
}

/** It must name every field of `T`, so a field that is added to the type cannot go unchecked. */
export function fields<T>(shapes: Record<keyof NoInfer<T>, Shape>): ShapeOf<T> {
  const entries = Object.entries<Shape>(shapes);
  return (value): value is T => isObject(value) && entries.every(([name, shape]) => shape(value[name]));
}

/** An object that is told apart by which one of these fields it has. */
export function oneFieldOf<T>(variants: Record<string, Shape>): ShapeOf<T> {
  return (value): value is T => {
    const [only, ...others] = Object.entries(variants).filter(([name]) => isObject(value) && name in value);
    return only !== undefined && !others.length && only[1](value);
  };
}
